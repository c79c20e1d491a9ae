"""An extension of Griffe, which reads the source for mkdocstrings: the comment after a field is its docstring."""

import ast
from typing import Any

import griffe


class FieldComments(griffe.Extension):
    def on_attribute_instance(self, *, node: ast.AST, attr: griffe.Attribute, **_: Any) -> None:
        is_field = isinstance(node, ast.AnnAssign) and attr.parent.is_class
        if is_field and not attr.docstring:
            comment = attr.module.lines[node.end_lineno - 1].partition("  # ")[2]
            attr.docstring = griffe.Docstring(comment, parent=attr)
