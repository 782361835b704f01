#include "view/dump/packets.h"

#include "decode/spe/machine.h"

#include <inttypes.h>

static void print_buffer(FILE *out, struct cursor bytes, uint64_t stream_offset, uint64_t midr)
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

bool packets_print_recording(FILE *out, const struct recording *recording, struct error *error)
{
    if (!recording_spe_info(recording)) {
        error_set(error, "%s: it holds no Arm SPE data", recording->name);
        return error_hint(error, "leave out --packets to see its samples");
    }
    CLEANUP(spe_machine_free) struct spe_machine machine;
    struct read_buffer buffer = { 0 };
    bool ok = spe_machine_read(&machine, recording, error);
    VEC_EACH(aux, &recording->aux_buffers) {
        struct cursor bytes;
        ok = ok && recording_read(recording, aux->bytes, &buffer, &bytes, error);
        if (!ok || ferror(out))
            break;
        fprintf(out, "%sAUXTRACE offset: %#" PRIx64 "  idx: %u  tid: %d  cpu: %d\n",
                aux == recording->aux_buffers.items ? "" : "\n", aux->stream_offset, aux->ring, aux->tid,
                aux->cpu);
        print_buffer(out, bytes, aux->stream_offset, spe_machine_core(&machine, aux->cpu)->midr);
    }
    free(buffer.bytes);
    return ok;
}

void packets_print_bare(FILE *out, const uint8_t *bytes, size_t size)
{
    print_buffer(out, cursor_over(bytes, size, false), 0, 0);
}
