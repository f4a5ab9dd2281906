module lease-handoff.io/test/throttle

go 1.26
