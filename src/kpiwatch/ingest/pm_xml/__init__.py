"""Performance files in XML: TS 32.435, TS 28.532, `mdc` and Nokia's OMeS.

`dialects` streams one file as passages, `harvest` turns those of many files into arrays, and
`reading` shares the files out among processes and keeps what they return as `Rows`.
"""
