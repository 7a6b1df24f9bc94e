"""Finds the dotted name that a frame is calling, such as `client.messages.create`.

The name is read from bytecode, because reading the source would mean opening a file during the test.
"""

import dis
import sys
from functools import lru_cache
from itertools import takewhile
from types import CodeType, FrameType

_NAME_LOADING_OPCODES = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD")


def find_called_name(frame: FrameType) -> str:
    """Return the called expression up to its first bracket.

    The result is empty if that bracket opens no call, as in `clients[0].create()`, or opens a call that only passes
    `*args` on.
    """
    while frame.f_back and (frame.f_code.co_filename == "<string>" or "CallableMixin" in frame.f_globals):
        frame = frame.f_back  # the mock library's own frames, and the function that autospec generates
    return _find_called_name_at(frame.f_code, frame.f_lasti)


@lru_cache(maxsize=1024)
def _find_called_name_at(code: CodeType, offset: int) -> str:
    instructions = [
        instruction
        for instruction in dis.get_instructions(code)
        if instruction.offset <= offset and instruction.opname != "EXTENDED_ARG"
    ]
    return ".".join(str(instruction.argval) for instruction in _find_name_loads(instructions))


def _is_name_load(instruction: dis.Instruction) -> bool:
    return instruction.opname.startswith(_NAME_LOADING_OPCODES)


if sys.version_info >= (3, 11):

    def _find_name_loads(instructions: list[dis.Instruction]) -> list[dis.Instruction]:
        """Return the instructions that load the called name. They start at the same column as the call."""
        positioned = [
            (instruction, instruction.positions or dis.Positions())
            for instruction in instructions
            if instruction.opname != "PUSH_NULL"
        ]
        call_position = positioned[-1][1]
        at_call_start = [
            (instruction, position)
            for instruction, position in positioned
            if (position.lineno, position.col_offset) == (call_position.lineno, call_position.col_offset)
        ]
        loads = list(takewhile(lambda pair: _is_name_load(pair[0]), at_call_start))
        opcodes = (instruction.opname for instruction, _ in at_call_start)
        consuming_opcode = next((opcode for opcode in opcodes if "CALL" in opcode or "BINARY" in opcode), "")
        if not loads or "CALL" not in consuming_opcode or loads[-1][1].end_lineno != call_position.lineno:
            return []
        after_star = (call_position.lineno, (loads[-1][1].end_col_offset or 0) + len("(*"))
        is_starred = consuming_opcode == "CALL_FUNCTION_EX" and any(
            _is_name_load(instruction) and (position.lineno, position.col_offset) == after_star
            for instruction, position in positioned
        )
        return [] if is_starred else [instruction for instruction, _ in loads]

else:  # pragma: no cover

    def _find_name_loads(instructions: list[dis.Instruction]) -> list[dis.Instruction]:
        """Return the instructions that load the called name.

        Python 3.10 records no columns, so walk backwards until every value that the call pops has been pushed.
        """
        missing_values = 1
        for index in reversed(range(len(instructions))):
            instruction = instructions[index]
            if instruction.opname == "JUMP_FORWARD":
                missing_values += 1  # only one branch of a conditional expression runs
            else:
                missing_values -= dis.stack_effect(instruction.opcode, instruction.arg, jump=False)
            if missing_values <= 0:
                name, arguments = _split_after_name(instructions[index:])
                starred, rest = _split_after_name(arguments)
                is_starred = starred and rest[0].opname in ("BUILD_MAP", "CALL_FUNCTION_EX")
                return [] if is_starred and instructions[-1].opname == "CALL_FUNCTION_EX" else name
        return []

    def _split_after_name(instructions: list[dis.Instruction]) -> tuple[list[dis.Instruction], list[dis.Instruction]]:
        """Return the leading instructions that load a dotted name, and the remaining instructions."""
        attributes = takewhile(lambda instruction: instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"), instructions[1:])
        name = [instructions[0], *attributes] if instructions and _is_name_load(instructions[0]) else []
        return name, instructions[len(name) :]
