"""The search behind `weak_slices`.

`features` turns each column into codes, and `groupings` lists the slices that some features make.
`screening` scores every slice from histograms of the scores, and `search` measures the most
suspect ones exactly and tests them by `significance`. `searchable` tells whether a search
that found nothing could have found something.
"""
