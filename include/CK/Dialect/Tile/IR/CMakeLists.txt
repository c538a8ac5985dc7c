ck_tablegen(TileOps.td
  TileOps.h.inc gen-op-decls TileOps.cpp.inc gen-op-defs
  TileOpsDialect.h.inc gen-dialect-decls TileOpsDialect.cpp.inc gen-dialect-defs)
ck_tablegen(TileAttrs.td
  TileAttrs.h.inc gen-attrdef-decls TileAttrs.cpp.inc gen-attrdef-defs
  TileTypes.h.inc gen-typedef-decls TileTypes.cpp.inc gen-typedef-defs
  TileEnums.h.inc gen-enum-decls TileEnums.cpp.inc gen-enum-defs)
