ck_tablegen(Passes.td Passes.h.inc gen-pass-decls OPTIONS -name Tile)
