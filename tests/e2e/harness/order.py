"""The order of the tests, which lets the images build, and a slow job run, while others are tested."""

_LIGHT, _CONTAINERS, _JOBS = range(3)


def in_order(items):
    """A file's tests stay together, since they share fixtures, but for those that are marked `last`.
    Their file goes before the other jobs', so that it starts what they wait for."""
    ranks, early = {}, {item.path for item in items if item.get_closest_marker("last")}
    for item in items:
        ranks[item.path] = max(ranks.get(item.path, _LIGHT), _rank(item))
    return sorted(
        items,
        key=lambda item: (bool(item.get_closest_marker("last")), ranks[item.path], item.path not in early),
    )


def _rank(item):
    if "job_images" in item.fixturenames:
        return _JOBS
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return _CONTAINERS if "containers" in [*item.fixturenames, *map(str, parameters)] else _LIGHT
