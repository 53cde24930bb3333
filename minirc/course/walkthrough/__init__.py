"""`minirc walkthrough`: one sentence through attention, number by number.

computation.py runs it. steps.py and backward.py tell it as a lesson (lesson.py), which text.py and
page.py lay out. worksheet.py is the version for paper, on the numbers of small_numbers.py.
"""
