"""Correcting spelling, and leaving the rest of a text as it was written.

correction       the steps, and choosing a candidate by its context
pieces           texts cut at white space, and what can be told from each piece
caution          how much evidence a word needs, for its case and its neighbours
written          the words within a piece of text, and writing a correction in their place
speller          an unknown word's candidates, and the evidence for each
edit_distance    the known words a few edits away, and what the edits cost
letters          how much a string looks like a word
formation        how readily known words give a new one
"""
