"""PTX of public kernel libraries, for measuring gain and speed."""
