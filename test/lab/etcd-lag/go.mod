module lease-handoff.io/test/etcd-lag

go 1.26
