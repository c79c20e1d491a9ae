"""Reading the benchmarks' XML safely, with a line number for every element."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from polylm_torch.errors import InputError
from polylm_torch.files import READ_ERRORS, open_input


class Node(Element):
    where: str  # the file and line, for messages

    def require(self, attribute: str) -> str:
        if not self.get(attribute):
            raise InputError(f"{self.where}: <{self.tag}> lacks its `{attribute}`")
        return self.attrib[attribute]

    def descendants(self, *tags: str) -> list[Node]:
        return [node for node in self.iter() if isinstance(node, Node) and node.tag in tags]


def read_xml(path: Path) -> Node:
    """Entity declarations are refused, so nothing is fetched from outside the file or blown up within it."""

    def make_node(tag: str, attributes: dict[str, str]) -> Node:
        node = Node(tag, attributes)
        node.where = f"{path}, line {parser.parser.CurrentLineNumber + skipped}"
        return node

    parser = DefusedXMLParser(target=TreeBuilder(element_factory=make_node))
    try:
        with open_input(path, "rb") as file:
            content = file.read().removeprefix(b"\xef\xbb\xbf")
        body = content.lstrip()  # XML allows no blank line before its declaration
        skipped = content.count(b"\n", 0, len(content) - len(body))
        parser.feed(body)
        return parser.close()
    except ParseError as error:
        raise InputError(
            f"{path}, line {error.position[0] + skipped}: malformed XML ({str(error).partition(':')[0]})"
        ) from error
    except DefusedXmlException as error:
        raise InputError(
            f"{path}, line {parser.parser.CurrentLineNumber}: XML entities are not expanded ({error})"
        ) from error
    except READ_ERRORS as error:
        raise InputError(f"cannot read {path}: {error}") from error
