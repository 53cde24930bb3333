"""Lists and objects that were printed into the cell of a table."""

import ast
import json
import re
from contextlib import suppress

# A string or a number, and the space that NumPy leaves between two of them in place of a comma.
_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\d.]+)(\s+(?=['"\d-]))?""")


def unprinted(cell: object) -> object:
    """The list or object that a cell spells, as JSON, Python or NumPy do. Otherwise the cell."""
    if not isinstance(cell, str) or not re.match(r"\s*(\[|\{|array\(|\(['\"]|\(\d+,[ )])", cell):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell, strict=False)
    # Without the commas, Python would read NumPy's ['Tartu' 'Riga'] as ['TartuRiga'].
    source = _ITEM.sub(lambda item: item[1] + "," * bool(item[2]), cell.strip())
    with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
        value = _value(ast.parse(source, mode="eval").body)
        if isinstance(value, list | dict):
            return value
    return cell


def _value(node: ast.expr | None) -> object:
    """The value of a literal. Nothing in it is run."""
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return {str(_value(k)): _value(v) for k, v in zip(keys, values, strict=True)}
        case ast.Call(ast.Name("array") | ast.Attribute(ast.Name("np")), [inside]):
            return _value(inside)  # array([15], dtype=int32) or np.int64(15)
        case ast.Name("nan"):
            return None
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return -number
        case ast.Constant(str() | int() | float() | None as constant):
            return constant
    raise ValueError("not a literal")
