ck_tablegen(TileOps.td
  TileOps.h.inc gen-op-decls TileOps.cpp.inc gen-op-defs
  TileOpsDialect.h.inc gen-dialect-decls TileOpsDialect.cpp.inc gen-dialect-defs)
ck_tablegen(TileAttrs.td
  TileAttrs.h.inc gen-attrdef-decls TileAttrs.cpp.inc gen-attrdef-defs)
