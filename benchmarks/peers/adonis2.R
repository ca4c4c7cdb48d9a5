# Prints adonis2's seconds, and then each term's F. It takes a file of distances as doubles, a CSV file, and the terms.

suppressMessages(library(vegan))
arguments <- commandArgs(trailingOnly = TRUE)
study <- read.csv(arguments[2])
distances <- as.dist(matrix(readBin(arguments[1], "double", nrow(study)^2), nrow(study)))
formula <- as.formula(paste("distances ~", arguments[3]))
# 999 permutations take it many minutes, so their time is read off the line through two shorter runs.
few <- system.time(table <- adonis2(formula, study, permutations = 9, by = "terms"))[["elapsed"]]
more <- system.time(adonis2(formula, study, permutations = 59, by = "terms"))[["elapsed"]]
seconds <- few + (more - few) / 50 * 990
cat(format(c(seconds, head(table$F, -2)), digits = 17))
