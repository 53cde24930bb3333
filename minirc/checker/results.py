"""What gradcheck returns, and what it raises."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GradcheckReport:
    """The result of a gradient check that passed.

    A *slope* is the derivative along one entry, or along one random direction.
    """

    inputs: tuple[str, ...]  # the inputs and parameters that were checked
    slopes: int
    max_error: float  # the largest relative error among the slopes that were confirmed
    kinks: int  # slopes taken at a kink or a tie, where there is no one derivative
    unresolved: int  # slopes too small to tell from rounding, as autograd's were too
    kinked: tuple[str, ...] = ()  # the primitives that were at a kink
    flat: tuple[str, ...] = ()  # the inputs with no slope other than 0, for which little is shown

    def __str__(self) -> str:
        text = (
            f"The gradients of {listed(self.inputs)} agree with finite differences "
            f"(slopes measured: {self.slopes}, largest relative error: {self.max_error:.0e})."
        )
        if self.kinks:
            where = f" of {listed(self.kinked)}" if self.kinked else ""
            text += f"\nAt a kink or a tie{where}, and so checked on both sides: {self.kinks}."
        if self.unresolved:
            text += f"\nToo small to tell from rounding: {self.unresolved}."
        if self.flat:
            text += (
                f"\nThis proves little for {listed(self.flat)}: every slope is 0 here, or too "
                "small to measure. If other values would change that, check at those too."
            )
        return text


@dataclass(eq=False)
class GradcheckError(AssertionError):
    """Raised for a gradient that is wrong, or cannot be checked. Unknown fields are None."""

    summary: str
    cause: str | None = None  # a few fixed words, such as "flipped sign"
    advice: str | None = None
    primitive: str | None = None
    file: str | None = None
    line: int | None = None
    input: str | None = None
    index: tuple[int, ...] | None = None
    analytic: float | None = None
    numeric: float | None = None
    notes: tuple[str, ...] = ()
    faulty_file: str | None = None  # `file` and `line` are where the primitive begins
    faulty_line: int | None = None
    faulty_code: str | None = None  # the text of that line
    step: str | None = None  # where the chain rule breaks
    repair: str | None = None  # that line as it should read

    def __str__(self) -> str:
        file, line = self.faulty_file or self.file, self.faulty_line or self.line
        details = [f'File "{file}", line {line}'] if file else []
        if self.faulty_line:
            details.append(f"  {self.faulty_code}")
        details += (self.step or "").splitlines()
        if self.repair:
            details += [
                "The check passes, on other inputs too, if that line is:",
                f"  {self.repair}",
            ]
        elif self.faulty_line:
            details.append("Check that line, and the values that it uses.")
        if self.analytic is not None:
            place = "along a direction" if self.index is None else f"at index {self.index}"
            numeric = "" if self.numeric is None else f", numeric {self.numeric:.7g}"
            details.append(f"`{self.input}` {place}: analytic {self.analytic:.7g}{numeric}")
        details += self.notes
        if self.cause:
            details.append(f"Likely cause: {self.cause}. {self.advice}")
        return "\n  ".join([self.summary, *details])


def listed(names: tuple[str, ...], most: int = 4) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
