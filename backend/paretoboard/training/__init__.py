"""One training attempt: the trainer, evaluation, candidate selection and the archive. No SQL."""
