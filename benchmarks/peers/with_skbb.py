"""Prints the seconds and the F of a PERMANOVA by scikit-bio-binaries. It takes what adonis2.R takes."""

import sys

import numpy as np
import pandas as pd
import skbio
import skbio.binaries

from benchmarks.measure import measure

assert skbio.binaries.available(), "libskbb.so did not load"
groups = pd.read_csv(sys.argv[2])[sys.argv[3]].tolist()
distances = skbio.DistanceMatrix(np.fromfile(sys.argv[1]).reshape(len(groups), -1))
side = measure(lambda: skbio.stats.distance.permanova(distances, groups), lambda result: result["test statistic"])
print(side.seconds, side.error)
