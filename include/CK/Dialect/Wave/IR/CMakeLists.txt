ck_tablegen(WaveOps.td
  WaveOps.h.inc gen-op-decls WaveOps.cpp.inc gen-op-defs
  WaveOpsDialect.h.inc gen-dialect-decls WaveOpsDialect.cpp.inc gen-dialect-defs)
ck_tablegen(WaveAttrs.td
  WaveAttrs.h.inc gen-attrdef-decls WaveAttrs.cpp.inc gen-attrdef-defs
  WaveTypes.h.inc gen-typedef-decls WaveTypes.cpp.inc gen-typedef-defs
  WaveEnums.h.inc gen-enum-decls WaveEnums.cpp.inc gen-enum-defs)
