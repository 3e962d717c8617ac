"""Every public name has a docstring that is enough in `help()`, and its examples run."""

import doctest
import importlib.util
import inspect
import re

import numpy as np
import pytest

import pyfw_wdro as fw

NAMESPACES = [
    "",
    "ambiguity",
    "bridge",
    "constraints",
    "errors",
    "learn",
    "losses",
    "models",
    "plots",
    "schedules",
    "sets",
    "weights",
]
CONSTANTS = {"bridge.BUILT_IN"}
NEEDS_TORCH = {"learn.TorchLoss", "learn.robustify"}
NEEDS_JULIA = {"bridge.SpanningTrees", "bridge.lmo", "bridge.include"}


def namespace(name):
    return getattr(fw, name) if name else fw


def public_names():
    for space in NAMESPACES:
        for name in getattr(namespace(space), "__all__", ()):
            path = f"{space}.{name}".lstrip(".")
            if path not in NAMESPACES and path not in CONSTANTS:
                yield pytest.param(path, id=path, marks=pytest.mark.julia if path in NEEDS_JULIA else ())


def resolved(path):
    if path in NEEDS_TORCH and not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    space, _, name = path.rpartition(".")
    return getattr(namespace(space), name)


def parameters_of(thing):
    if inspect.isclass(thing) and issubclass(thing, BaseException | str):
        return []
    given = inspect.signature(thing).parameters.values()
    return [each.name for each in given if each.name not in ("self", "cls") and each.kind != each.VAR_KEYWORD]


def undocumented(thing):
    """The parameters that have no line of their own in a numpydoc section."""
    text = inspect.getdoc(thing) or ""
    return [
        name
        for name in parameters_of(thing)
        if not re.search(rf"^\*?(\w+, )*{name}(, \w+)*( : .*)?$", text, re.M)
    ]


def own_methods(kind):
    """The public methods and properties that this library gives the class."""
    for name, member in inspect.getmembers_static(kind):
        function = (
            getattr(member, "fget", None)
            or getattr(member, "func", None)
            or getattr(member, "__func__", member)
        )
        if (
            not name.startswith("_")
            and inspect.isfunction(function)
            and function.__module__.startswith("pyfw_wdro")
        ):
            yield name


every_name = pytest.mark.parametrize("path", list(public_names()))


@pytest.mark.parametrize("space", NAMESPACES)
def test_each_namespace_lists_its_public_names(space):
    assert namespace(space).__all__


@every_name
def test_a_public_name_documents_its_parameters_and_its_result(path):
    thing = resolved(path)
    assert undocumented(thing) == []
    if inspect.isclass(thing):
        assert [name for name in own_methods(thing) if not inspect.getdoc(getattr(thing, name))] == []
    elif inspect.signature(thing).return_annotation is not None:
        assert "Returns\n-------" in inspect.getdoc(thing)


@every_name
def test_a_public_name_has_an_example_that_runs(path, tmp_path, monkeypatch):
    thing = resolved(path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    assert ">>> " in thing.__doc__
    owners = [getattr(thing, name) for name in own_methods(thing)] if inspect.isclass(thing) else []
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for owner in (thing, *owners):
        runner.run(
            doctest.DocTestParser().get_doctest(
                inspect.getdoc(owner) or "", {"fw": fw, "np": np}, path, None, 0
            )
        )
    assert runner.failures == 0
