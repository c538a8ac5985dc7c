ck_tablegen(KernelOps.td
  KernelOps.h.inc gen-op-decls KernelOps.cpp.inc gen-op-defs
  KernelOpsDialect.h.inc gen-dialect-decls KernelOpsDialect.cpp.inc gen-dialect-defs)
ck_tablegen(KernelAttrs.td
  KernelAttrs.h.inc gen-attrdef-decls KernelAttrs.cpp.inc gen-attrdef-defs
  KernelEnums.h.inc gen-enum-decls KernelEnums.cpp.inc gen-enum-defs)
ck_tablegen(KernelInterfaces.td
  KernelInterfaces.h.inc gen-op-interface-decls
  KernelInterfaces.cpp.inc gen-op-interface-defs)
