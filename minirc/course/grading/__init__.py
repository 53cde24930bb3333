"""The instructor's side: setting a course, and grading a class.

authoring.py    a course's folder: reading it, adding an exercise, publishing the students' copy
archives.py     the files in a folder or zip, read within limits
submissions.py  whose each file is, and which exercise it answers
identities.py   whose personal exercises a submission may answer
classroom.py    grading all the submissions
reports.py      grades.csv, each student's feedback, and the summary
gradebook.py    filling in a Canvas or Moodle export
gradescope.py   the autograder's zip, and the program inside it
"""
