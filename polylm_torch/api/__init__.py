"""One typed call for each command. All checking of arguments is here, so Python and the command line refuse alike.

Plain strings go in, and NumPy arrays and small dataclasses come out. A call imports what needs torch only after its
checks, so that a wrong argument is refused at once.
"""
