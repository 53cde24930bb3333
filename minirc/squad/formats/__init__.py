"""The files in which people keep questions and predictions. Start at question_files.py."""
