"""Finding each student's row in an export, and filling it in."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from minirc.course.exercises.personal import plain
from minirc.course.exercises.scoring import figure
from minirc.course.grading.classroom import Student
from minirc.course.grading.exports import Export
from minirc.course.grading.identities import spellings
from minirc.course.grading.reports import without_formula, write_table
from minirc.course.grading.sheets import FIRST, LAST, WHOLE, Row
from minirc.course.grading.submissions import Submission

# Students write these cells, and no service reads them back. Any other cell is saved as it comes.
TYPED = (*WHOLE, *FIRST, *LAST, "onlinetext")


class Gradebook:
    def __init__(self, path: Path, column: str | None) -> None:
        self.export = export = Export(path, column)
        self.notes, self.rows = list(export.notes), dict[str, list[Row]]()  # by submission's label
        self.by_number, self.by_team = defaultdict[str, list[Row]](list), defaultdict(list)
        for row in export.people:
            if export.is_canvas:
                self.by_number[f"canvas {export.cell(row, 'id')}"].append(row)
            elif export.is_worksheet:
                self.by_number[f"moodle {export.participant(row)}"].append(row)
                for team in self._teams(row):
                    self.by_team[team].append(row)

    def _teams(self, row: Row) -> set[str]:
        """In another language, the team may be in any cell between the name and the grade."""
        export = self.export
        cells = [export.cell(row, "group")] if export.is_english else row[2 : export.column]
        return set(map(_as_folder, cells)) - {""}

    def match(self, students: Sequence[Student]) -> None:
        """Give each submission its rows, and what they tell. Two for one row are both held."""
        export, claimed = self.export, defaultdict(list)
        for submission in (student.submission for student in students):
            rows = self.rows[submission.label] = self._rows_of(submission)
            for row in rows:
                claimed[id(row)].append(submission.label)
                status = export.cell(row, "status") if export.is_worksheet else ""
                submission.is_late |= bool(re.search(r"\blate\b", status))
                if status.startswith("Draft"):
                    self.notes.append(f"Moodle has the files of {submission.label} as a draft.")
            known = submission.people or [[]] * len(rows)
            if len(known) == len(rows):
                pairs = zip(known, map(export.identities, rows), strict=True)
                submission.people = [[*ours, *theirs] for ours, theirs in pairs]
        for student in students:
            for row in self.rows[student.submission.label]:
                if len(labels := claimed[id(row)]) > 1:
                    name = export.identities(row)[0]
                    student.held.append(
                        f"the gradebook's row for {name} fits {' and '.join(labels)}"
                    )

    def _rows_of(self, submission: Submission) -> list[Row]:
        """By the service's own number if both have it, and otherwise by a name that is unique."""
        export = self.export
        numbered = self.by_number.get(f"{submission.service} {submission.id}", [])
        if submission.service == "moodle" and export.is_worksheet:
            return self._in_worksheet(submission, numbered)
        if submission.service == "canvas" and submission.id and export.is_canvas:
            if numbered and plain(submission.name) not in spellings(export.identities(numbered[0])):
                self.notes.append(
                    f"Canvas gives {submission.label} the number of "
                    f"{export.identities(numbered[0])[0]}. If it is a group, the export does not "
                    "list its other members; make sure that they get the grade."
                )
            return numbered
        rows = map(export.rows_named, submission.people or [[submission.name]])
        return [row for found in rows for row in found]

    def _in_worksheet(self, submission: Submission, numbered: list[Row]) -> list[Row]:
        """A team's folder has the team's number, which may be some participant's as well."""
        export, name = self.export, plain(submission.name)
        if members := self.by_team.get(_as_folder(submission.name)):
            return [row for row in members if "No submission" not in export.cell(row, "status")]
        for row in numbered:
            words = re.findall(r"[^\W\d_]+", export.identities(row)[0])
            is_anonymous = plain(row[0]) == name + submission.id  # the folder is "Participant"
            if is_anonymous or all(plain(word) in name for word in words):
                return [row]
        return []

    def write(self, path: Path, students: Sequence[Student], most: float) -> list[str]:
        """Returns what the instructor should know before uploading it."""
        export, notes = self.export, list(self.notes)
        left = {id(row): "there is no submission" for row in export.people}
        uses = Counter(id(r) for s in students if not s.held for r in self.rows[s.submission.label])
        if export.points and not export.points[export.column].strip():
            export.points[export.column] = figure(most)  # of an assignment that has none yet
        for student in students:
            label = student.submission.label
            if len(self.rows[label]) < max(len(student.submission.people), 1):
                notes.append(f"No row of the gradebook is clearly {label}'s.")
            for row in self.rows[label]:
                if not student.held and uses[id(row)] == 1:
                    left[id(row)] = export.why_not_ours(row)
                    notes += [] if left[id(row)] else self._fill(row, student.total, most)
                elif uses[id(row)] != 1:
                    left[id(row)] = "the grade is held"
        by_reason = defaultdict(list)
        for row in export.people:
            if left[id(row)]:
                reason = export.why_not_ours(row) or left[id(row)]
                by_reason[reason].append(export.identities(row)[0])
        notes += [f"Left as it was, since {why}: {'; '.join(x)}." for why, x in by_reason.items()]
        typed = [i for i, key in enumerate(export.keys) if key in TYPED] or [1]
        for row in export.people:
            for i in typed:
                is_text = re.fullmatch(r'="[^"]*"', row[i])  # as Canvas writes such a name
                row[i] = row[i] if is_text else without_formula(row[i])
        write_table(path, [export.header, *export.rows], export.separator, export.may_mark)
        return list(dict.fromkeys(notes))

    def _fill(self, row: Row, total: float, most: float) -> list[str]:
        export, notes = self.export, []
        worth, old = export.most(row) or most, row[export.column].strip()
        grade = figure(total * worth / most)
        row[export.column] = grade.replace(".", ",") if export.has_decimal_comma(row) else grade
        if old.strip("-") and not re.fullmatch(rf"{re.escape(grade)}\.?0*", old.replace(",", ".")):
            notes.append(f"{export.identities(row)[0]} had {old}, and now has {grade}.")
        if figure(worth) != figure(most):
            notes.append(f"The gradebook is out of {figure(worth)}, so totals are scaled to that.")
        elif not export.most(row):
            notes.append(
                f"The gradebook does not give its maximum; these grades are out of {figure(most)}."
            )
        return notes


def _as_folder(team: str) -> str:
    """A team's name without the signs that Moodle takes out of a folder's."""
    name = re.sub(r"(amp|lt|gt);", "", html.unescape(team))
    return " ".join(re.sub(r"""[&<>"`|':\\/]""", "", name).replace("_", " ").split())
