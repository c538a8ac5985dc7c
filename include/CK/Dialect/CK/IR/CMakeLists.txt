ck_tablegen(CKOps.td
  CKOps.h.inc gen-op-decls CKOps.cpp.inc gen-op-defs
  CKOpsDialect.h.inc gen-dialect-decls CKOpsDialect.cpp.inc gen-dialect-defs)
ck_tablegen(CKAttrs.td
  CKAttrs.h.inc gen-attrdef-decls CKAttrs.cpp.inc gen-attrdef-defs
  CKEnums.h.inc gen-enum-decls CKEnums.cpp.inc gen-enum-defs)
ck_tablegen(CKInterfaces.td
  CKInterfaces.h.inc gen-op-interface-decls
  CKInterfaces.cpp.inc gen-op-interface-defs)
ck_tablegen(Reductions.td
  Reductions.h.inc gen-op-decls Reductions.cpp.inc gen-op-defs)
ck_tablegen(Attention.td
  Attention.h.inc gen-op-decls Attention.cpp.inc gen-op-defs)
ck_tablegen(Indexing.td
  Indexing.h.inc gen-op-decls Indexing.cpp.inc gen-op-defs)
ck_tablegen(Layers.td
  Layers.h.inc gen-op-decls Layers.cpp.inc gen-op-defs)
