import errno

from numba.core.caching import FunctionCache

from corrobot.detector import compiled


def _double(number):
    return 2 * number


def test_code_runs_when_its_cache_cannot_be_written(tmp_path, monkeypatch):
    tries = []

    def full(*_):
        tries.append(1)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(compiled, "_CACHE", str(tmp_path))
    monkeypatch.setattr(FunctionCache, "save_overload", full)
    assert compiled.compiled(_double)(4) == 8 and tries


def test_compiled_code_is_kept_for_the_next_run(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled, "_CACHE", str(tmp_path))
    compiled.compiled(_double)(1)
    again = compiled.compiled(_double)
    assert again(4) == 8 and sum(again.stats.cache_hits.values()) == 1
