ck_tablegen(Passes.td Passes.h.inc gen-pass-decls OPTIONS -name Conversion)
ck_tablegen(Embedding.td Embedding.h.inc gen-pass-decls OPTIONS -name Embedding)
