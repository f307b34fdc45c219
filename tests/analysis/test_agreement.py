import jedi

from benchmarks.callers import Package, installed, score


def test_callers_agree_with_jedi(tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    package, paths = Package(installed("httpx")), ["_api.py", "_content.py", "_multipart.py", "_urls.py"]
    expected, _ = package.jedis(paths)
    found = {pair for pair in package.ours()[0] if pair[0][0] in paths}

    result = score(found, expected, package.functions())

    assert result.expected > 30
    assert result.precision >= 0.9
    assert result.recall >= 0.85
