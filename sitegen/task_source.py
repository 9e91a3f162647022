"""A Meta-World task's reward and success test, read from its source."""

import ast
import inspect
import re
import textwrap
from typing import Any

from jaxenvs.metaworld import Task


def reward_source(task: type[Task]) -> str:
    """The task's `score` and the methods that it calls, after the constants that they read."""
    source = "\n".join(_methods(task))
    values = {name: getattr(task, name) for name in sorted(set(re.findall(r"self\.(\w+)", source)))}
    constants = [f"{name} = {x!r}\n" for name, x in values.items() if not callable(x)]
    return "".join(constants) + "\n" + source


def success_test(task: type[Task]) -> str:
    """The expression for `success`, with its variables written out."""
    for source in _methods(task):
        inliner = _Inliner(task, {})
        inliner.visit(ast.parse(source))
        if "success" in inliner.values:
            return ast.unparse(inliner.values["success"])
    raise LookupError(f"{task.name} neither assigns `success` nor passes it by that name.")


def _methods(task: type[Task]) -> list[str]:
    names, sources = ["score"], []
    for name in names:
        for base in (base for base in task.__mro__ if name in vars(base)):
            sources.append(source := _source(vars(base)[name]))
            names += sorted(set(re.findall(r"self\.(\w+)\(", source)) - set(names))
            if f"super().{name}" not in source:
                break
    return sources


def _source(method: Any) -> str:
    return textwrap.dedent(inspect.getsource(method))


class _Inliner(ast.NodeTransformer):
    """Collects what a method assigns, in terms of its arguments and the task's numbers."""

    def __init__(self, task: type[Task], values: dict[str, ast.expr]) -> None:
        self.task, self.values = task, values

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        target, value = node.targets[0], self.visit(node.value)
        pairs: Any = zip(getattr(target, "elts", ()), getattr(value, "elts", ()), strict=False)
        for name, each in [(target, value), *pairs]:
            if isinstance(name, ast.Name):
                self.values[name.id] = each
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Follow a call to another of the task's methods."""
        self.generic_visit(node)
        owner, _, name = ast.unparse(node.func).partition(".")
        if owner != "self":
            return node
        method: Any = ast.parse(_source(getattr(self.task, name))).body[0]
        parameters = [each.arg for each in method.args.args[1:]]
        inner = _Inliner(self.task, dict(zip(parameters, node.args, strict=False)))
        inner.visit(method)
        if "success" in inner.values:
            self.values.setdefault("success", inner.values["success"])
        return method.body[-1].value

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        self.generic_visit(node)
        if node.arg == "success":
            self.values.setdefault("success", node.value)
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self.values.get(node.id, node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        value = getattr(self.task, node.attr, None) if ast.unparse(node.value) == "self" else None
        value = round(value, 4) if isinstance(value, float) else value
        if isinstance(value, float | int | str | tuple):
            return ast.parse(repr(value), mode="eval").body
        return self.generic_visit(node)
