"""The languages that we parse, and what the node types of each one's grammar mean."""

from collections.abc import Set
from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Grammar:
    """One language's tree-sitter grammar: the module that provides it, and its node types grouped by role."""

    module: str
    entry_point: str = "language"
    family: str  # Languages of one family can use each other's names.
    functions: Set[str]
    types: Set[str]
    values: Set[str]
    bindings: Set[str] = frozenset()  # These define a name only when they bind a function to it.
    local_scopes: Set[str] = frozenset()  # Values in these are locals, as are those in a named function.
    wrappers: Set[str] = frozenset()  # A definition starts where the wrapper around it starts.
    imports: Set[str] = frozenset()
    identifiers: Set[str] = frozenset({"identifier", "type_identifier", "field_identifier"})


_PYTHON = Grammar(
    module="tree_sitter_python",
    family="python",
    functions={"function_definition"},
    types={"class_definition", "type_alias_statement"},
    values={"assignment"},
    wrappers={"decorated_definition"},
    imports={"import_statement", "import_from_statement"},
)
_JAVASCRIPT = Grammar(
    module="tree_sitter_javascript",
    family="javascript",
    functions={"function_declaration", "generator_function_declaration", "method_definition"},
    types={"class_declaration"},
    values={"variable_declarator", "field_definition"},
    bindings={"assignment_expression", "pair"},
    local_scopes={"arrow_function", "function_expression", "statement_block", "for_statement", "switch_body"},
    wrappers={"export_statement", "lexical_declaration", "variable_declaration"},
    imports={"import_statement", "export_clause"},
    identifiers={
        "identifier",
        "private_property_identifier",
        "property_identifier",
        "shorthand_property_identifier",
        "shorthand_property_identifier_pattern",
        "type_identifier",
    },
)
_TYPESCRIPT = replace(
    _JAVASCRIPT,
    module="tree_sitter_typescript",
    entry_point="language_typescript",
    functions=_JAVASCRIPT.functions | {"abstract_method_signature", "function_signature", "method_signature"},
    types={
        "abstract_class_declaration",
        "class_declaration",
        "enum_declaration",
        "interface_declaration",
        "internal_module",
        "module",
        "type_alias_declaration",
    },
    values={"enum_assignment", "property_signature", "public_field_definition", "variable_declarator"},
    local_scopes=_JAVASCRIPT.local_scopes | {"formal_parameters", "type_annotation", "type_arguments"},
)
_GO = Grammar(
    module="tree_sitter_go",
    family="go",
    functions={"function_declaration", "method_declaration", "method_elem"},
    types={"type_alias", "type_spec"},
    values={"const_spec", "field_declaration", "var_spec"},
    local_scopes={"func_literal"},
    imports={"import_declaration"},
)
_RUST = Grammar(
    module="tree_sitter_rust",
    family="rust",
    functions={"function_item", "function_signature_item", "macro_definition"},
    types={"enum_item", "impl_item", "mod_item", "struct_item", "trait_item", "type_item", "union_item"},
    values={"const_item", "enum_variant", "field_declaration", "static_item"},
    imports={"extern_crate_declaration", "use_declaration"},
    identifiers={"field_identifier", "identifier", "shorthand_field_identifier", "type_identifier"},
)
_JAVA = Grammar(
    module="tree_sitter_java",
    family="jvm",
    functions={"compact_constructor_declaration", "constructor_declaration", "method_declaration"},
    types={
        "annotation_type_declaration",
        "class_declaration",
        "enum_declaration",
        "interface_declaration",
        "record_declaration",
    },
    values={"enum_constant", "variable_declarator"},
    local_scopes={"block", "formal_parameters"},
    wrappers={"constant_declaration", "field_declaration"},
    imports={"import_declaration", "package_declaration"},
)
_KOTLIN = Grammar(
    module="tree_sitter_kotlin",
    family="jvm",
    functions={"function_declaration", "secondary_constructor"},
    types={"class_declaration", "object_declaration", "type_alias"},
    values={"class_parameter", "enum_entry", "property_declaration"},
    local_scopes={"block", "lambda_literal"},
    imports={"import", "package_header"},
)
_CSHARP = Grammar(
    module="tree_sitter_c_sharp",
    family="dotnet",
    functions={"constructor_declaration", "destructor_declaration", "local_function_statement", "method_declaration"},
    types={
        "class_declaration",
        "delegate_declaration",
        "enum_declaration",
        "interface_declaration",
        "record_declaration",
        "struct_declaration",
    },
    values={"enum_member_declaration", "event_declaration", "property_declaration", "variable_declarator"},
    local_scopes={"block", "global_statement"},
    wrappers={"event_field_declaration", "field_declaration", "variable_declaration"},
    imports={"file_scoped_namespace_declaration", "using_directive"},
)
_C = Grammar(
    module="tree_sitter_c",
    family="c",
    functions={"function_definition", "preproc_function_def"},
    types={"enum_specifier", "struct_specifier", "type_definition", "union_specifier"},
    values={"declaration", "enumerator", "field_declaration", "preproc_def"},
    local_scopes={"compound_statement"},
    imports={"preproc_include"},
)
_CPP = replace(
    _C,
    module="tree_sitter_cpp",
    types=_C.types | {"alias_declaration", "class_specifier"},
    wrappers={"template_declaration"},
    imports={"preproc_include", "using_declaration"},
    identifiers=_C.identifiers | {"namespace_identifier", "operator_name"},
)
_RUBY = Grammar(
    module="tree_sitter_ruby",
    family="ruby",
    functions={"method", "singleton_method"},
    types={"class", "module"},
    values={"assignment"},
    identifiers={"constant", "identifier"},
)
_PHP = Grammar(
    module="tree_sitter_php",
    entry_point="language_php",
    family="php",
    functions={"function_definition", "method_declaration"},
    types={"class_declaration", "enum_declaration", "interface_declaration", "trait_declaration"},
    values={"const_element", "enum_case", "property_element"},
    wrappers={"const_declaration", "property_declaration"},
    imports={"namespace_use_declaration"},
    identifiers={"name"},
)

GRAMMARS: dict[str, Grammar] = {
    suffix: grammar
    for suffixes, grammar in (
        ("py pyi", _PYTHON),
        ("js jsx mjs cjs", _JAVASCRIPT),
        ("ts mts cts", _TYPESCRIPT),
        ("tsx", replace(_TYPESCRIPT, entry_point="language_tsx")),
        ("go", _GO),
        ("rs", _RUST),
        ("java", _JAVA),
        ("kt kts", _KOTLIN),
        ("cs", _CSHARP),
        ("c", _C),
        # A header may be in either language, and the grammar of C++ reads nearly all C.
        ("h hh hpp hxx cc cpp cxx", _CPP),
        ("rb rake", _RUBY),
        ("php", _PHP),
    )
    for suffix in suffixes.split()
}
# We do not parse these files, but they use the names of a language that we do.
_UNPARSED_FAMILIES = {
    suffix: family
    for suffixes, family in (
        ("vue svelte astro", "javascript"),
        ("razor cshtml xaml fs vb", "dotnet"),
        ("scala groovy", "jvm"),
        ("erb haml slim", "ruby"),
        ("m mm", "c"),
        ("pyx", "python"),
    )
    for suffix in suffixes.split()
}


def suffix_of(path: str) -> str:
    """Return the ending of a file's name, in lower case and without its dot."""
    _, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def family_of(path: str) -> str | None:
    """Name the group of languages with which a file shares its names, if we know it."""
    suffix = suffix_of(path)
    return GRAMMARS[suffix].family if suffix in GRAMMARS else _UNPARSED_FAMILIES.get(suffix)
