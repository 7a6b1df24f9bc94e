"""Tells from bytecode which dotted name a frame is calling. The source would have to be read from a file."""

import dis
import sys
from functools import lru_cache
from itertools import takewhile
from types import CodeType, FrameType

_NAMES = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FAST", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD")


def callee(frame: FrameType) -> str:
    """Up to the first bracket. Empty where that opens no call, or one that only passes `*args` on."""
    while frame.f_back and (frame.f_code.co_filename == "<string>" or "CallableMixin" in frame.f_globals):
        frame = frame.f_back  # the mock library's own frames, and the function that autospec generates
    return _callee(frame.f_code, frame.f_lasti)


@lru_cache(maxsize=1024)
def _callee(code: CodeType, offset: int) -> str:
    steps = [step for step in dis.get_instructions(code) if step.offset <= offset and step.opname != "EXTENDED_ARG"]
    return ".".join(str(step.argval) for step in _name_loads(steps))


def _loads_name(step: dis.Instruction) -> bool:
    return step.opname.startswith(_NAMES)


if sys.version_info >= (3, 11):

    def _name_loads(steps: list[dis.Instruction]) -> list[dis.Instruction]:
        """Those that start where the call does."""
        places = [(step, step.positions or dis.Positions()) for step in steps if step.opname != "PUSH_NULL"]
        call = places[-1][1]
        starting = [(step, at) for step, at in places if (at.lineno, at.col_offset) == (call.lineno, call.col_offset)]
        loads = list(takewhile(lambda place: _loads_name(place[0]), starting))
        user = next((step.opname for step, at in starting if "CALL" in step.opname or "BINARY" in step.opname), "")
        if not loads or "CALL" not in user or loads[-1][1].end_lineno != call.lineno:
            return []
        after_star = (call.lineno, (loads[-1][1].end_col_offset or 0) + len("(*"))
        is_starred = user == "CALL_FUNCTION_EX" and any(
            _loads_name(step) and (at.lineno, at.col_offset) == after_star for step, at in places
        )
        return [] if is_starred else [step for step, _ in loads]

else:  # pragma: no cover

    def _name_loads(steps: list[dis.Instruction]) -> list[dis.Instruction]:
        """Instructions have no columns, so this goes back until all that the call takes from the stack is put there."""
        missing = 1
        for index in reversed(range(len(steps))):
            step = steps[index]
            # Only one branch of a conditional expression runs.
            missing -= -1 if step.opname == "JUMP_FORWARD" else dis.stack_effect(step.opcode, step.arg, jump=False)
            if missing <= 0:
                name, arguments = _split_after_name(steps[index:])
                starred, rest = _split_after_name(arguments)
                is_starred = starred and rest[0].opname in ("BUILD_MAP", "CALL_FUNCTION_EX")
                return [] if is_starred and steps[-1].opname == "CALL_FUNCTION_EX" else name
        return []

    def _split_after_name(steps: list[dis.Instruction]) -> tuple[list[dis.Instruction], list[dis.Instruction]]:
        attributes = takewhile(lambda step: step.opname in ("LOAD_ATTR", "LOAD_METHOD"), steps[1:])
        name = [steps[0], *attributes] if steps and _loads_name(steps[0]) else []
        return name, steps[len(name) :]
