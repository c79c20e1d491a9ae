"""An extension of Griffe, which reads the source for mkdocstrings: the comment after a field is its docstring."""

import ast
from typing import Any

import griffe


class FieldComments(griffe.Extension):
    def on_attribute_instance(self, *, node: object, attr: griffe.Attribute, **_: Any) -> None:
        is_in_class = attr.parent and attr.parent.is_class
        if isinstance(node, ast.AnnAssign) and is_in_class and not attr.docstring:
            comment = attr.lines[-1].partition("  # ")[2]
            attr.docstring = griffe.Docstring(comment, parent=attr)
