"""Plant students' mistakes in right backwards, and judge what gradcheck says of each."""
