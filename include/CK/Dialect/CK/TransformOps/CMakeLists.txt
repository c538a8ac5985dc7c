ck_tablegen(CKTransformOps.td
  CKTransformOps.h.inc gen-op-decls CKTransformOps.cpp.inc gen-op-defs)
