"""The hybrid classifier, whose steps are its modules.

A read's ``shortlist`` of references is aligned into a ``pileup``, and again after any
``repairs`` to the read. The ``evidence`` from that, a row of ``measures``, becomes the
``inputs`` of a ``network``, whose probabilities the ``classifier`` turns into a call.
``calibration`` trains the network.
"""
