"""The instructor's side: setting a course, and grading a class.

authoring.py    a course's folder: reading it, adding an exercise, publishing the students' copy
archives.py     the files in a folder or zip, read within limits
submissions.py  whose each file is
versions.py     which exercise it answers, and which of several may count
identities.py   whose personal exercises a submission holds
copies.py       answers that are the same
classroom.py    grading all the submissions
progress.py     keeping those that are finished, to go on after a stop
reports.py      grades.csv, each student's feedback, and the summary
sheets.py       a table of students, however a spreadsheet saved it
marks.py        adding the written marks from one, and taking off the late penalty
exports.py      reading a Canvas or Moodle gradebook
gradebook.py    finding each student's row in it, and filling that in
gradescope.py   the autograder's zip, and the program inside it
"""
