ck_tablegen(TileOps.td
  TileOps.h.inc gen-op-decls TileOps.cpp.inc gen-op-defs)
ck_tablegen(TileBase.td
  TileOpsDialect.h.inc gen-dialect-decls TileOpsDialect.cpp.inc gen-dialect-defs
  OPTIONS -dialect=ck_tile)
ck_tablegen(TileInterfaces.td
  TileInterfaces.h.inc gen-op-interface-decls
  TileInterfaces.cpp.inc gen-op-interface-defs)
