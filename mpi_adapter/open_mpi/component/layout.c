#include "layout.h"

static void convert(const struct Layout* layout, void* packed, size_t size, bool packs) {
  if (size == 0) return;
  const opal_convertor_t* local = ompi_proc_local()->super.proc_convertor;
  const opal_datatype_t* type = &layout->type->super;
  struct iovec bytes = {packed, size};
  uint32_t pieces = 1;
  opal_convertor_t convertor;
  OBJ_CONSTRUCT(&convertor, opal_convertor_t);
  if (packs) {
    opal_convertor_copy_and_prepare_for_send(local, type, layout->count, layout->buffer, 0, &convertor);
    opal_convertor_pack(&convertor, &bytes, &pieces, &size);
  } else {
    opal_convertor_copy_and_prepare_for_recv(local, type, layout->count, layout->buffer, 0, &convertor);
    opal_convertor_unpack(&convertor, &bytes, &pieces, &size);
  }
  OBJ_DESTRUCT(&convertor);
}

void pack(const struct Layout* layout, void* packed) { convert(layout, packed, packed_size(layout), true); }

void unpack(const struct Layout* layout, void* packed, size_t size) { convert(layout, packed, size, false); }
