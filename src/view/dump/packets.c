#include "view/dump/packets.h"

#include "decode/spe/packet.h"

#include <inttypes.h>

void packets_print(FILE *out, struct cursor bytes, uint64_t stream_offset, uint64_t midr)
{
    CLEANUP(text_free) struct text line = { 0 };
    size_t size = cursor_left(&bytes);
    fprintf(out, ". ... ARM SPE data: size %#zx bytes\n", size);
    for (size_t at = 0; at < size && !ferror(out);) {
        struct spe_packet packet = spe_packet_read(bytes.at + at, size - at, stream_offset + at);
        line.length = 0;
        text_printf(&line, ".  %08zx: ", at);
        for (int i = 0; i < packet.length; i++)
            text_printf(&line, " %02x", bytes.at[at++]);
        text_printf(&line, "%*s", 3 * (SPE_PACKET_MAX - packet.length) + 1, "");
        spe_packet_describe(&packet, midr, &line);
        fprintf(out, "%s\n", line.chars);
    }
}

void packets_print_heading(FILE *out, const struct aux_buffer *aux, bool first)
{
    fprintf(out, "%sAUXTRACE offset: %#" PRIx64 "  idx: %u  tid: %d  cpu: %d\n", first ? "" : "\n",
            aux->stream_offset, aux->ring, aux->tid, aux->cpu);
}
