"""What a user meets when a job is wrong."""

from tests.e2e.harness.jobs import small_job


def test_a_missing_secret_is_named_in_the_status(release):
    endpoint = "{url: 'http://127.0.0.1:9/v1', model: m, keySecret: {name: absent, key: key}}"
    release.apply(small_job("no-key", f"spec.judge={{endpoint: {endpoint}}}"))

    status = release.wait_for_status("no-key", lambda status: '"absent"' in status.get("message", ""))

    assert (status["phase"], 'secret "absent" not found' in status["message"]) == ("Pending", True)
    release.kubectl("delete", "larj", "no-key")
