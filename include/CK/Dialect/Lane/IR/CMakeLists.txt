ck_tablegen(LaneOps.td
  LaneOps.h.inc gen-op-decls LaneOps.cpp.inc gen-op-defs)
ck_tablegen(LaneDialect.td
  LaneOpsDialect.h.inc gen-dialect-decls LaneOpsDialect.cpp.inc gen-dialect-defs)
