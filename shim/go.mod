module lease-handoff.io/shim

go 1.26
