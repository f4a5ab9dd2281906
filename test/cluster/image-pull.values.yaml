# test/disruptive/stuck-pods.test.ts takes this image off the node, which must then ask no registry for it.
shim:
  pullPolicy: Never
