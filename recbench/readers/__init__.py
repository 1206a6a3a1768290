"""From files as people save them to columns of ids, numbers and titles.

Every format is first read as text, so that one set of rules gives values their meaning.
"""
