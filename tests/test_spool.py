import concurrent.futures.thread
import threading

from lowdim.spool import MAPPED, Blob, remove_in_background, spooled
from tests.harness.server import wait_for


def test_a_blob_may_be_collected_while_a_thread_pool_holds_its_lock():
    remove_in_background()
    blobs = [spooled([b"bytes"], in_memory=0)]
    file, collector = blobs[0].content, threading.Thread(target=blobs.clear, daemon=True)
    with concurrent.futures.thread._global_shutdown_lock:
        collector.start()
        assert wait_for(lambda: not file.exists(), seconds=20)


def test_a_mark_is_found_across_the_stretches_of_a_search():
    assert Blob(bytes(MAPPED - 2) + b"mark").find(b"mark", 0, MAPPED + 2) == MAPPED - 2
