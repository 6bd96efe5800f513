/* Written by fit_coefficients.py. Polynomials start with their highest power. */
#define ERFC_PIVOT 3
#if REAL_BYTES == 4
static const real EXPM1_REST[] = {0x1.6d117cp-10f, 0x1.120be2p-7f, 0x1.555518p-5f, 0x1.5554dcp-3f, 0x1.p-1f};
static const real LOG_REST[] = {0x1.2ee8c8p-2f, 0x1.997c22p-2f, 0x1.55555cp-1f};
static const real ERF_REST[] = {0x1.4a569p-14f, -0x1.a45088p-11f, 0x1.54127p-8f, -0x1.b7fabap-6f,
                                0x1.ce2d1p-4f,  -0x1.81273ep-2f,  0x1.06eba8p-3f};
static const real ERFC_REST[] = {-0x1.1a12f6p-12f, -0x1.96cb3p-11f, 0x1.076d1ap-9f,  0x1.513c5ap-9f,
                                 -0x1.85f0aep-6f,  0x1.17ba22p-4f,  -0x1.e888a6p-4f, 0x1.09844ap-3f,
                                 -0x1.85a186p-5f,  -0x1.15c08cp-3f, 0x1.03148cp-2f};
static const real SIN_REST[] = {-0x1.9ac6fcp-13f, 0x1.110c24p-7f, -0x1.555552p-3f};
static const real COS_REST[] = {0x1.9a6c4ap-16f, -0x1.6c0ep-10f, 0x1.55554cp-5f, -0x1.p-1f};
static const real COTH_REST[] = {-0x1.69eef8p-6f, 0x1.55551p-2f};
static const real HALF_COTH_REST[] = {-0x1.6b0c5ep-9f, 0x1.555546p-3f};
static const real EXP2[] = {0x1.5ec866p-10f, 0x1.3cbf6p-7f, 0x1.c6afeep-5f, 0x1.ebfa4cp-3f, 0x1.62e43p-1f, 0x1.p+0f};
static const real LN2_PIECES[] = {0x1.62e4p-1f, 0x1.7f7d1cp-20f};
static const real PI_PIECES[] = {0x1.922p+1f, -0x1.2aep-17f, -0x1.deap-30f, 0x1.184698p-43f};
static const real BASE_2[] = {0x1.p+0f, 0x0.p+0f, 0x1.716p+0f, -0x1.7135a8p-13f};
static const real BASE_10[] = {0x1.344p-2f, 0x1.3509f8p-18f, 0x1.bccp-2f, -0x1.09d5b2p-15f};
#define ERFC_LIMIT 11
#define GELU_LIMIT 6
#define GELU_TAIL -4.5f
static const real LOG2_OF_TAIL[] = {-0x1.02a90ap-20f, 0x1.0bf76ep-16f, -0x1.29ec56p-14f, -0x1.b92f3cp-12f,
                                    0x1.e72312p-8f,   -0x1.b010fap-5f, -0x1.d6274cp-2f,  -0x1.26af4cp+0f};
#ifdef SET_AVX512
static const real TANH_OF_HALVES[] = {
    0x0.p+0f,       0x1.d9353ep-2f, 0x1.85efacp-1f, 0x1.cf6f98p-1f, 0x1.ed9506p-1f, 0x1.f92582p-1f, 0x1.fd77d2p-1f,
    0x1.ff112cp-1f, 0x1.ffa818p-1f, 0x1.ffdfa8p-1f, 0x1.fff41ap-1f, 0x1.fffbap-1f,  0x1.fffe64p-1f, 0x1.ffff68p-1f,
    0x1.ffffc8p-1f, 0x1.ffffecp-1f, 0x1.fffff8p-1f, 0x1.fffffep-1f, 0x1.fffffep-1f, 0x1.p+0f,       0x1.p+0f,
    0x1.p+0f,       0x1.p+0f,       0x1.p+0f,       0x1.p+0f,       0x1.p+0f,       0x1.p+0f,       0x1.p+0f,
    0x1.p+0f,       0x1.p+0f,       0x1.p+0f,       0x1.p+0f};
#endif
#else
static const real EXPM1_REST[] = {0x1.1f7340dbc337ep-29,
                                  0x1.af4e554377204p-26,
                                  0x1.27e4db46cddd1p-22,
                                  0x1.71de01fdbf9cap-19,
                                  0x1.a01a01a6e1e2ap-16,
                                  0x1.a01a01abf85abp-13,
                                  0x1.6c16c16c162c3p-10,
                                  0x1.11111111100bep-7,
                                  0x1.5555555555556p-5,
                                  0x1.5555555555557p-3,
                                  0x1.p-1};
static const real LOG_REST[] = {0x1.2b5f68a50d903p-3, 0x1.39fdcceb4bb45p-3, 0x1.7462b91b8df65p-3, 0x1.c71c62d5e53ep-3,
                                0x1.2492492dfd86cp-2, 0x1.9999999995273p-2, 0x1.5555555555558p-1};
static const real ERF_REST[] = {0x1.05ffd737fb32ep-34,  -0x1.389d4f2641625p-30, 0x1.f7b4bf3b13964p-27,
                                -0x1.5f1ecb6f0764cp-23, 0x1.b9df224ca4b97p-20,  -0x1.f4d1e3183f7aep-17,
                                0x1.f9a321d5b8e1ep-14,  -0x1.c02db3dac435fp-11, 0x1.565bcd0dbaa38p-8,
                                -0x1.b82ce31284ep-6,    0x1.ce2f21a042b3p-4,    -0x1.812746b0379e6p-2,
                                0x1.06eba8214db69p-3};
static const real ERFC_REST[] = {
    -0x1.255db655530c7p-30, -0x1.bc7785e1863d7p-28, -0x1.8b957d408382ap-28, 0x1.61584931e90ddp-25,
    0x1.81947175f250dp-24,  -0x1.3575c2d12b3dp-23,  -0x1.452916e93b4e1p-21, 0x1.8343d6e4556dcp-22,
    0x1.d13856e5fda2ap-19,  -0x1.8a269dfcd9e84p-21, -0x1.513157cadee05p-16, 0x1.4c39d77d45f0cp-18,
    0x1.0659e72e395d3p-13,  -0x1.b912c1d9a5b2cp-14, -0x1.98db4ddd990b6p-11, 0x1.ef1bddf839cd2p-10,
    0x1.4b884e2ff996bp-9,   -0x1.8574c40cb92cdp-6,  0x1.17ca2877f9d8bp-4,   -0x1.e88b803a46b32p-4,
    0x1.098366a5b44f7p-3,   -0x1.85a15c58aa722p-5,  -0x1.15c084bb9e8efp-3,  0x1.03148b5f9261dp-2};
static const real SIN_REST[] = {0x1.5e09858a97437p-33,  -0x1.ae60069ee3ecfp-26, 0x1.71de3792528abp-19,
                                -0x1.a01a019e8069ap-13, 0x1.1111111110ba5p-7,   -0x1.5555555555555p-3};
static const real COS_REST[] = {-0x1.8ff7fc6b81304p-37,
                                0x1.1eea7c046d8f1p-29,
                                -0x1.27e4f8e0aef56p-22,
                                0x1.a01a019ddca37p-16,
                                -0x1.6c16c16c15d53p-10,
                                0x1.5555555555551p-5,
                                -0x1.p-1};
static const real COTH_REST[] = {-0x1.1d0c68a0d114p-19, 0x1.669cb9e194936p-16, -0x1.bbd76c8c63d6ep-13,
                                 0x1.1566abbd1aee2p-9,  -0x1.6c16c16c163f7p-6, 0x1.5555555555555p-2};
static const real HALF_COTH_REST[] = {0x1.63f123c24a857p-25, -0x1.bbd52fec5a3ebp-20, 0x1.1566ab5b82902p-14,
                                      -0x1.6c16c16c0aa83p-9, 0x1.5555555555553p-3};
static const real EXP2[] = {0x1.e9d3fe3952179p-32, 0x1.e6063f7217bc6p-28, 0x1.b524fae627834p-24, 0x1.62bfd47773353p-20,
                            0x1.ffcbfc670dcd4p-17, 0x1.430913096fd9fp-13, 0x1.5d87fe78a5276p-10, 0x1.3b2ab6fba1ddap-7,
                            0x1.c6b08d704a0c2p-5,  0x1.ebfbdff82c598p-3,  0x1.62e42fefa39efp-1,  0x1.p+0};
static const real LN2_PIECES[] = {0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43};
static const real PI_PIECES[] = {0x1.921fb544p+1, 0x1.0b4611a6p-33, 0x1.3198a2ep-68, 0x1.b839a252049c1p-103};
static const real BASE_2[] = {0x1.p+0, 0x0.p+0, 0x1.7154768p+0, -0x1.6a3e80f444178p-27};
static const real BASE_10[] = {0x1.344135p-2, 0x1.3ef3fde623e25p-31, 0x1.bcb7b18p-2, -0x1.6c8d78e6acaa4p-29};
#define ERFC_LIMIT 28
#endif
