"""Files, Python data and replies become labels and native records.

A CSV file of labels takes this way:

    labels      opens it as a core.Source, which decodes it, and is done at once if it is native
    records     tells its syntax. tables makes a record of each row, as columns, shapes and yaml do for the others
    golden      lays the records out by column
    label_keys  gives the keys their roles: by --field, by the table in names, or by the evidence of the runs
    label_rows  splits the cells (values), and has left_keys refuse any other key that could change the labels
    targets     makes a Target (places) of each label, with its grade (grades). Plain ids skip that
    target_names  puts them in Labels

A run goes from runs through records and, unless it is native, run_records. That has run_keys find the keys, rows gather
a table's rows, and results and order make each ranked list. mapping has what labels, runs and replies share.

Whatever cannot be settled raises a Doubt, which holds the flags that might settle it.
"""
