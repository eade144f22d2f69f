"""Reading an outline from a syntax tree. Only the worker process imports this module."""

from collections import defaultdict
from typing import NamedTuple

from tree_sitter import Node

from pullwright.code.languages import Grammar
from pullwright.code.outline import DefinitionKind, Outline, OutlineEntry, SymbolDefinition

_MAX_DEFINITION_DEPTH = 32
_ATTRIBUTES = frozenset({"attribute_item", "decorator"})
_EXPORTS = frozenset({"assignment_expression", "export_statement"})
_FUNCTION_VALUES = frozenset({"arrow_function", "function_expression", "generator_function"})
# Without a body, these only mention a type that is defined elsewhere.
_NEED_A_BODY = frozenset({"class_specifier", "enum_specifier", "mod_item", "struct_specifier", "union_specifier"})
# The way from a node to its name is through the field `name` or `declarator`, except in these nodes.
_NAME_FIELDS = {
    "assignment": "left",
    "assignment_expression": "left",
    "field_definition": "property",
    "generic_type": "type",
    "impl_item": "type",
    "member_expression": "property",
    "pair": "key",
    "parameter_declaration": "type",
    "reference_type": "type",
    "type_alias_statement": "left",
}
# These nodes keep their name in a child that has no field.
_NAME_HOLDERS = frozenset(
    {
        "class_parameter",
        "const_element",
        "destructor_name",
        "enum_entry",
        "generic_type",
        "parameter_list",
        "parenthesized_declarator",
        "pointer_type",
        "property_declaration",
        "reference_declarator",
        "type",
        "type_alias",
        "variable_declaration",
        "variable_name",
    }
)
_NAME_CARRIERS = _NAME_HOLDERS | {"function_declarator", "parameter_declaration", "pointer_declarator"}


class _Scope(NamedTuple):
    """Where a node lies among the definitions around it.

    `parent` is the index of the enclosing entry. Where `holds_locals` is set, values are not recorded as definitions.
    """

    parent: int | None = None
    depth: int = 0
    holds_locals: bool = False
    in_function: bool = False


# A visit is a node, its scope, and the first line of any wrapper or attribute that starts before it.
_Visit = tuple[Node, _Scope, int | None]


def read_outline(root: Node, grammar: Grammar) -> Outline:
    """Collect the definitions, references and imports under `root`, without recursion."""
    return _Reader(grammar).read(root)


class _Reader:
    """Walks one syntax tree and collects its outline."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._defining_types = grammar.functions | grammar.types | grammar.values | grammar.bindings
        self._starting_types = self._defining_types | grammar.wrappers
        self._entries: list[OutlineEntry] = []
        self._references: defaultdict[str, set[int]] = defaultdict(set)
        self._import_lines: set[int] = set()
        self._defined_at: set[int] = set()

    def read(self, root: Node) -> Outline:
        pending: list[_Visit] = [(root, _Scope(), None)]
        while pending:
            node, scope, first_line = pending.pop()
            node_type = node.type
            if node_type in self._grammar.imports or (node_type == "variable_declarator" and _is_require(node)):
                self._import_lines.update(range(_first_line(node), _last_line(node) + 1))
            elif node_type in _EXPORTS and (exported := _exported_names(node)):
                self._import_lines.update(map(_first_line, exported))
            elif node_type in self._defining_types or node_type in self._grammar.identifiers:
                scope = self._define(node, scope, first_line or _first_line(node))
            elif node_type in self._grammar.local_scopes and not self._is_body_of_type(node, scope):
                scope = scope._replace(holds_locals=True)
            wrapper_line = (first_line or _first_line(node)) if node_type in self._grammar.wrappers else None
            pending += reversed(self._read_children(node, scope, wrapper_line))
        references = {name: sorted(lines) for name, lines in self._references.items()}
        return Outline(entries=self._entries, references=references, import_lines=self._import_lines)

    def _read_children(self, node: Node, scope: _Scope, first_line: int | None) -> list[_Visit]:
        """Record the identifiers among a node's children, and return the children that have more to read."""
        visits: list[_Visit] = []
        node_type = node.type
        for child in node.named_children:
            child_type = child.type
            if node_type == "enum_body" and child_type == "property_identifier":
                visits.append((child, scope, None))  # A bare name defines a member of a TypeScript enum.
            elif child_type in self._grammar.identifiers:
                if child.start_byte not in self._defined_at and (name := _text(child)):
                    self._references[name].add(_first_line(child))
            elif child_type == "variable_name" and node_type != "scoped_property_access_expression":
                continue  # PHP's `$total` is never the function or the property `total`.
            elif child.named_child_count:
                visits.append((child, scope, first_line if child_type in self._starting_types else None))
                if child_type in _ATTRIBUTES:
                    first_line = first_line or _first_line(child)
                elif first_line and not child.is_extra:
                    is_before_wrapped = node_type in self._grammar.wrappers and child_type not in self._starting_types
                    first_line = first_line if is_before_wrapped else None
        return visits

    def _is_body_of_type(self, node: Node, scope: _Scope) -> bool:
        """Whether a block is a TypeScript namespace's body, which has the same node type as other blocks."""
        if node.type != "statement_block" or scope.holds_locals or scope.parent is None:
            return False
        return self._entries[scope.parent].definition.kind == "type"

    def _define(self, node: Node, scope: _Scope, first_line: int) -> _Scope:
        """Record what a node defines, and return the scope of its children."""
        kind = self._kind(node)
        if kind is None or (kind == "value" and scope.holds_locals) or scope.depth >= _MAX_DEFINITION_DEPTH:
            return scope
        parent_name = "" if scope.parent is None else self._entries[scope.parent].definition.name
        names = [(_text(name), name) for name in self._names(node)]
        if node.type == "secondary_constructor":
            names = [(parent_name, node)]
        for text, name in names:
            self._defined_at.add(name.start_byte)
            definition = SymbolDefinition(
                name=text, kind=kind, line=_first_line(name), first_line=first_line, last_line=_last_line(node)
            )
            entry = OutlineEntry(
                definition=definition,
                parent=scope.parent,
                owner=self._stated_owner(node) or parent_name,
                is_local=scope.in_function,
                signature_last_line=_signature_last_line(node),
            )
            self._entries.append(entry)
        return _Scope(
            parent=len(self._entries) - 1 if names else scope.parent,
            depth=scope.depth + bool(names),
            holds_locals=kind == "function",
            in_function=scope.in_function or kind == "function",
        )

    def _kind(self, node: Node) -> DefinitionKind | None:
        """Return the kind of definition that a node makes, or None if it defines nothing."""
        grammar = self._grammar
        if node.type in grammar.functions:
            return "function"
        if node.type in grammar.types:
            return None if node.type in _NEED_A_BODY and not node.child_by_field_name("body") else "type"
        value = _bound_value(node)
        if (value and value.type in _FUNCTION_VALUES) or _has_accessor_body(node):
            return "function"
        if grammar.family == "c" and _is_prototype(node):
            return "function"
        if node.type in grammar.bindings:
            return None
        if grammar.family == "ruby":
            return "value" if node.named_children[0].type == "constant" else None
        if node.type == "class_parameter":
            return "value" if any(child.type in ("val", "var") for child in node.children) else None
        return "value"

    def _names(self, node: Node) -> list[Node]:
        """Find the identifiers that a node defines: more than one in `int a, b;`."""
        starts = node.children_by_field_name("name") or node.children_by_field_name("declarator") or [node]
        return [name for start in starts if (name := self._name_in(start)) and _text(name)]

    def _name_in(self, node: Node | None) -> Node | None:
        """Descend from a node to the identifier that names it, or return None if there is none."""
        identifiers = self._grammar.identifiers
        while node and node.type not in identifiers:
            field = _NAME_FIELDS.get(node.type, "name")
            inner = node.child_by_field_name(field) or node.child_by_field_name("declarator")
            if inner is None and node.type in _NAME_HOLDERS:
                children = node.named_children
                inner = next((child for child in children if child.type in identifiers | _NAME_CARRIERS), None)
            node = inner
        return node

    def _stated_owner(self, node: Node) -> str:
        """Find the type in Go's `func (c *Cart) Total()` and in C++'s `int Cart::total()`."""
        owner = node.child_by_field_name("receiver")
        while declarator := _inner_declarator(node):
            node = declarator
        while node.type == "qualified_identifier" and (inner := node.child_by_field_name("name")):
            owner, node = node.child_by_field_name("scope"), inner
        name = self._name_in(owner)
        return _text(name) if name else ""


def _bound_value(node: Node) -> Node | None:
    """Return the value that a declaration or an assignment binds, if it has one."""
    return node.child_by_field_name("value") or node.child_by_field_name("right")


def _is_require(node: Node) -> bool:
    """Whether a declarator is a CommonJS import, such as `const cart = require("./cart")`."""
    value = node.child_by_field_name("value")
    if value and value.type == "member_expression":
        value = value.child_by_field_name("object")
    callee = value.child_by_field_name("function") if value else None
    return callee is not None and callee.type == "identifier" and callee.text == b"require"


def _exported_names(node: Node) -> list[Node]:
    """Find the bare names in `export default cart` and `module.exports = { cart }`, which count as imports."""
    target, value = node.child_by_field_name("left"), _bound_value(node)
    if value is None or (target and target.text != b"module.exports"):
        return []
    names = value.named_children if value.type == "object" else [value]
    return [name for name in names if name.type in ("identifier", "shorthand_property_identifier")]


def _has_accessor_body(node: Node) -> bool:
    """Whether a node is a C# property that runs code."""
    if accessors := node.child_by_field_name("accessors"):
        return any(accessor.child_by_field_name("body") for accessor in accessors.named_children)
    value = node.child_by_field_name("value")
    return value is not None and value.type == "arrow_expression_clause"


def _inner_declarator(node: Node) -> Node | None:
    """Return the declarator that is nested in a C or C++ declarator, if there is one."""
    if node.type == "reference_declarator":
        return next(iter(node.named_children), None)
    return node.child_by_field_name("declarator")


def _is_prototype(node: Node) -> bool:
    """Whether a C or C++ declaration is of a function without a body, and not of a pointer to a function."""
    while declarator := _inner_declarator(node):
        if node.type == "function_declarator":
            return declarator.type != "parenthesized_declarator"
        node = declarator
    return False


def _signature_last_line(node: Node) -> int:
    """Return the last line of a definition before its body, or its very last line if it has no body."""
    function = _bound_value(node) or node
    body = function.child_by_field_name("body")
    body = body or next((child for child in node.named_children if child.type in ("class_body", "function_body")), None)
    if body is None:
        return _last_line(node)
    header = (child for child in function.children if child.end_byte <= body.start_byte and not child.is_extra)
    return max(map(_last_line, header), default=_first_line(node))


def _text(node: Node) -> str:
    return (node.text or b"").decode("utf-8", "replace")


def _first_line(node: Node) -> int:
    return node.start_point[0] + 1


def _last_line(node: Node) -> int:
    """Return the node's last line. A node that ends with a line feed does not reach into the next one."""
    row, column = node.end_point
    return max(row + bool(column), _first_line(node))
