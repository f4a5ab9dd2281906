configMapLocks: [mixed-locks]
