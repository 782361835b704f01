// expect: true-sharing EVP_Digest
// link: -lcrypto
// All the contended data is the library's, so no advice may say to pad it.
// The twin still shares the digest's reference count.
#include <openssl/evp.h>
#include <pthread.h>
#include <stdio.h>
static const EVP_MD *md;
static void *work(void *arg)
{
    unsigned char in[64] = { 0 }, out[EVP_MAX_MD_SIZE];
    unsigned n;
    for (int i = 0; i < 1500000; i++) {
        EVP_Digest(in, sizeof in, out, &n, md, NULL);
        in[0] = out[0];
    }
    return NULL;
}
int main(int argc, char **argv)
{
#ifdef FIXED
    md = EVP_MD_fetch(NULL, "SHA256", NULL);
#else
    md = EVP_sha256();
#endif
    pthread_t t[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&t[i], 0, work, 0);
    for (int i = 0; i < 2; i++)
        pthread_join(t[i], 0);
}
