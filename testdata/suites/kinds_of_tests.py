"""The name of each test has its verdict: clean, leaks, over, fails, broken or skipped."""

import ctypes
import functools
import socket
import types
import unittest

import pytest
import tinylib
import torch
import vramprof

KEPT, SCRATCH, LAST = [], [], None


def make(mib):
    return torch.zeros(mib << 18, device="cuda")


@pytest.fixture(scope="module")
def model():
    return torch.nn.Linear(1024, 1024).cuda()


@pytest.fixture(scope="session")
def corpus():
    hidden = [make(8)]  # Only the generator has this list.
    yield lambda: hidden.append(make(2))


@pytest.fixture(scope="session")
def store():
    return []


@pytest.fixture
def batch():
    return make(4).view(-1, 1024)


@pytest.fixture
def tidy():
    yield
    SCRATCH.clear()


@pytest.fixture
def untidy():
    KEPT.append(make(6))


# These come first, so the first of them makes cuBLAS's workspaces and the fixture.
@pytest.mark.parametrize("i", range(2))
def test_clean_gradients_of_a_shared_model(model, batch, i):
    model(batch).sum().backward()


def test_clean_grows_a_session_fixture(corpus):
    corpus()


def test_clean_after_teardown(tidy):
    SCRATCH.append(make(2))


def test_clean_after_monkeypatch(monkeypatch):
    monkeypatch.setattr(tinylib, "registry", [make(2)])


def test_clean_cycle():
    cycle = [make(2)]
    cycle.append(cycle)


def test_clean_expected_exception():
    with pytest.raises(ValueError) as caught:
        raise ValueError(make(2))
    assert caught.value.args


def test_clean_cache_of_a_library():
    tinylib.window(1 << 20)


class TestCleanWithUnittest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.model = torch.nn.Linear(256, 256).cuda()

    def setUp(self):
        self.own = make(2)

    def test_clean_attributes(self):
        self.model(self.own.view(-1, 256)).sum().backward()


@pytest.fixture(scope="class")
def sets_the_class(request):
    request.cls.model = torch.nn.Linear(256, 256).cuda()


@pytest.mark.usefixtures("sets_the_class")
class TestCleanWithItsClass:
    def test_clean_class_attribute(self):
        self.model(make(1).view(-1, 256)).sum().backward()


class TestCleanWithAnAlias:
    @pytest.fixture(autouse=True)
    def alias(self, model):
        self.net = model

    def test_clean_alias_of_a_fixture(self, batch):
        self.net.zero_grad()
        self.net(batch).sum().backward()


class TestCleanBeforeATeardown:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def large_teardown(cls):
        yield
        make(100)

    @pytest.mark.vramprof_peak_limit("8 MiB")
    def test_clean_last_of_its_class(self):
        make(2)


def test_clean_without_sockets(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    with vramprof.range("offline"):
        make(2)


@pytest.mark.vramprof_allow_leak(reason="It warms a cache.")
def test_clean_by_excuse():
    KEPT.append(make(2))


@pytest.mark.skip
def test_skipped():
    KEPT.append(make(2))


def test_fails_by_itself():
    kept_by_the_traceback = make(2)
    assert kept_by_the_traceback is None


def test_fails_in_a_subtest(subtests):
    with subtests.test():
        assert make(2) is None


def test_leaks_in_its_fixture(untidy):
    pass


def test_leaks_into_a_library():
    tinylib.registry.append(make(10))


@functools.cache
def embed(mib):
    return make(mib)


def test_leaks_into_its_own_cache():
    embed(12)


def test_leaks_through_a_hook(batch):
    outputs = []
    handle = torch.nn.modules.module.register_module_forward_hook(
        lambda _, __, output: outputs.append(output.detach()) if armed else None
    )
    armed = True
    torch.nn.Linear(1024, 1024).cuda()(batch)
    armed = False
    assert handle


@pytest.mark.parametrize("i", range(2))
def test_leaks_in_place_of_another(i):
    global LAST
    with torch.cuda.nvtx.range("the same in both tests"):
        LAST = make(14)


def test_leaks_under_a_name_of_pytest():
    KEPT.append(types.SimpleNamespace(cached_result=make(2)))


@pytest.mark.parametrize("i", range(2))
def test_leaks_inside_a_range(i):
    with vramprof.range("inner"):
        KEPT.append(make(16))


@pytest.mark.parametrize("verdict", ["leaks", "clean"])
def test_by_parameter_on_one_line(verdict, store):
    with vramprof.range("inner"):
        (KEPT if verdict == "leaks" else store).append(make(2))


class TestLeaksOnItsInstance:
    def test_leaks_an_attribute(self):
        self.result = make(18)


def test_leaks_straight_from_cuda():
    make(2)  # It makes the context current.
    ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), 20 << 20)


@pytest.mark.vramprof_peak_limit("32 MiB")
def test_clean_at_its_limit(model):
    make(32)
    make(32)


@pytest.mark.vramprof_peak_limit(32 << 20)
def test_over_its_limit(batch):
    make(32)


@pytest.mark.vramprof_peak_limit("32 bananas")
def test_broken_size():
    pass


@pytest.mark.vramprof_peak_limit
def test_broken_without_size():
    pass
