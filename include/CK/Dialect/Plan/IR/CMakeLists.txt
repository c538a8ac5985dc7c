ck_tablegen(PlanOps.td
  PlanOps.h.inc gen-op-decls PlanOps.cpp.inc gen-op-defs
  PlanOpsTypes.h.inc gen-typedef-decls PlanOpsTypes.cpp.inc gen-typedef-defs
  PlanOpsDialect.h.inc gen-dialect-decls PlanOpsDialect.cpp.inc gen-dialect-defs)
