"""What each scenario must have measured, in its short form and at full length alike."""


def kills(seen):
    assert min(seen["acknowledged"], seen["jobs"]) >= seen["kills"], seen
    assert seen["lost"] == seen["half_written"] == seen["stuck_jobs"] == seen["spool_left"] == 0, seen


def killed_worker(seen):
    assert seen == {"its_job": 503, "other_fit": 201, "fit_after_idle_kills": 201}, seen


def full_disk(seen):
    assert seen["spooled_fit"] == seen["small_fit"] == "507 storage_full", seen
    assert (seen["read"], seen["fit_with_room"]) == ("200", "201"), seen
    assert (seen["delete"], seen["readiness"]) == ("204", "storage_full"), seen
    assert seen["stored"] == seen["acknowledged"], seen


def database_restart(seen):
    assert seen["while_down"] == ["503 unavailable"] * 3 and all(seen["retry_after"]), seen
    assert seen["liveness"] == "200", seen
    assert seen["afterwards"] == ["200", "201", "200"], seen


def upgrade(seen):
    assert min(seen["by_the_old"], seen["by_the_new"]) > 0, seen
    assert seen["lost"] == seen["changed"] == 0 and not seen["refused"], seen


def overload(seen):
    assert seen["statuses"].keys() == {200, 204, 503}, seen
    if seen["seconds"] >= 60:  # A shorter run is still warming up.
        assert seen["last_quarter_mb"] < 1.1 * seen["second_quarter_mb"], seen


def abuses(seen):
    expected = {"long_header": [431], "many_headers": [431], "silence": [], "uploads_refused": True}
    expected |= {"unfinished_headers": [408], "unfinished_second_headers": [200, 408], "unread_reply": "200"}
    expected |= dict.fromkeys(["suggestion", "exclusions", "wildcard", "min_samples"], "422 invalid_option")
    expected |= dict.fromkeys(["long_label", "repeated_text", "repeated_names"], "413 too_large")
    assert seen["outcomes"] == [expected], seen
    assert seen["beside"].keys() == {200} and seen["grown_mb"] < 300, seen
