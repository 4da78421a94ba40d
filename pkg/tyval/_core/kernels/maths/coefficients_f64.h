/* Printed by `python tools/fit_maths.py f64`; do not edit. Coefficients run from the lowest power. */
#ifndef TYVAL_MATHS_COEFFICIENTS_F64_H
#define TYVAL_MATHS_COEFFICIENTS_F64_H

/* A constant in parts is their sum. A SHORT part times any exponent is exact. */
#define LN2_HI 0x1.62e42fefa39efp-1
#define LN2_LO 0x1.abc9e3b39803fp-56
#define LOG2_E_HI 0x1.71547652b82fep+0
#define LOG2_E_LO 0x1.777d0ffda0d24p-56
#define LOG10_E_HI 0x1.bcb7b1526e50ep-2
#define LOG10_E_LO 0x1.95355baaafad3p-57
#define HALF_PI_HI 0x1.921fb54442d18p+0
#define HALF_PI_LO 0x1.1a62633145c07p-54
#define HALF_PI_LOWEST -0x1.f1976b7ed8fbcp-110
#define LN2_SHORT 0x1.62e42fefa38p-1
#define LN2_REST 0x1.ef35793c7673p-45
#define LOG10_2_SHORT 0x1.34413509f8p-2
#define LOG10_2_REST -0x1.80433b83b532ap-44
#define TWO_OVER_PI 0x1.45f306dc9c883p-1
#define SQRT_HALF 0x1.6a09e667f3bcdp-1
#define CBRT_TWO 0x1.428a2f98d728bp+0
#define CBRT_HALF 0x1.965fea53d6e3dp-1
#define ERF_SATURATES 0x1.8p+2
#define GELU_VANISHES 0x1.38p+5
#define GELU_PIVOT 0x1p+2
#define GELU_SHIFT 0x1p+0
#define LOG_TABLE_START 0x1.7cp-1

/* For each cell of an octave: a short inverse of its middle, and minus the logarithm of that. */
static const real LOG_TABLE_INVERSE[32] = {
    0x1.58p+0, 0x1.5p+0, 0x1.48p+0, 0x1.4p+0, 0x1.38p+0, 0x1.38p+0, 0x1.3p+0, 0x1.28p+0, 0x1.28p+0, 0x1.2p+0, 0x1.18p+0,
    0x1.18p+0, 0x1.1p+0, 0x1.1p+0, 0x1.08p+0, 0x1p+0, 0x1p+0, 0x1.fp-1, 0x1.ep-1, 0x1.d8p-1, 0x1.c8p-1, 0x1.b8p-1,
    0x1.bp-1, 0x1.a8p-1, 0x1.98p-1, 0x1.9p-1, 0x1.88p-1, 0x1.8p-1, 0x1.78p-1, 0x1.7p-1, 0x1.68p-1, 0x1.6p-1,
};
static const real LOG_TABLE_SHORT[32] = {
    -0x1.2e8e2bae12p-2, -0x1.1675cababap-2, -0x1.fb9186d5e4p-3, -0x1.c8ff7c79aap-3, -0x1.9525a9cf46p-3,
    -0x1.9525a9cf46p-3, -0x1.5ff3070a7ap-3, -0x1.29552f82p-3, -0x1.29552f82p-3, -0x1.e27076e2bp-4, -0x1.6f0d28ae58p-4,
    -0x1.6f0d28ae58p-4, -0x1.f0a30c0118p-5, -0x1.f0a30c0118p-5, -0x1.f829b0e78p-6, 0x0p+0, 0x0p+0, 0x1.0415d89e78p-5,
    0x1.08598b59e4p-4, 0x1.4d3115d208p-4, 0x1.da72763844p-4, 0x1.365fcb015ap-3, 0x1.5bf406b544p-3, 0x1.823c16551ap-3,
    0x1.d1037f2656p-3, 0x1.f991c6cb3cp-3, 0x1.1178e8227ep-2, 0x1.269621134ep-2, 0x1.3c25277333p-2, 0x1.522ae0738ap-2,
    0x1.68ac83e9c7p-2, 0x1.7fafa3bd81p-2,
};
static const real LOG_TABLE_REST[32] = {
    0x1.67b1e99b72bd8p-45, -0x1.8380e731f55c4p-44, 0x1.d572aab993c87p-47, 0x1.7794f689f8434p-45, 0x1.297137d9f158fp-44,
    0x1.297137d9f158fp-44, 0x1.8586f183bebf2p-44, 0x1.5b967f4471dfcp-44, 0x1.5b967f4471dfcp-44, 0x1.a342c2af0003cp-45,
    0x1.4b4641b664613p-44, 0x1.4b4641b664613p-44, 0x1.d599e83368e91p-45, 0x1.d599e83368e91p-45, -0x1.980267c7e09e4p-45,
    0x0p+0, 0x0p+0, -0x1.dddc7f461c516p-44, -0x1.7e5dd7009902cp-46, -0x1.53a2582f4e1efp-48, 0x1.a89401fa71733p-46,
    -0x1.fd3a0afb9691bp-44, -0x1.27023eb68981cp-46, 0x1.e0ddb9a631e83p-46, -0x1.84a7e75b6f6e4p-47,
    -0x1.90d04cd7cc834p-44, 0x1.1ef78ce2d07f2p-44, -0x1.1b61f10522625p-44, 0x1.83b54b606bd5cp-46, 0x1.ebe708164c759p-45,
    -0x1.7af966c548a3p-44, 0x1.46fb79bf6d4cbp-44,
};

/* 2/pi in base 2^64, from its whole part on. */
static const uint64_t TWO_OVER_PI_WORDS[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
};

/* exp(r) = 1 + r + r^2 P(r); error 2^-57.9 */
static const real EXP_TERMS[] = {
    0x1.000000000000ap-1, 0x1.55555555555p-3, 0x1.55555555506a5p-5, 0x1.111111112638p-7, 0x1.6c16c1847e856p-10,
    0x1.a01a01327ce0bp-13, 0x1.a0199946951c5p-16, 0x1.71df13477c04p-19, 0x1.28ae15feb9735p-22, 0x1.ad9bda9fdc948p-26,
};

/* 2^r = 1 + r ln 2 + r^2 P(r); error 2^-57.7 */
static const real EXP2_TERMS[] = {
    0x1.ebfbdff82c59cp-3, 0x1.c6b08d704a0cep-5, 0x1.3b2ab6fba11eap-7, 0x1.5d87fe78b5074p-10, 0x1.4309130c04206p-13,
    0x1.ffcbfbf28159p-17, 0x1.62bfcdd63d641p-20, 0x1.b5261a49b6adp-24, 0x1.e611aec664611p-28, 0x1.e7fc941161712p-32,
};

/* expm1(r) = r + r^2/2 + r^3 P(r); error 2^-61.7 */
static const real EXPM1_TERMS[] = {
    0x1.5555555555559p-3, 0x1.5555555555558p-5, 0x1.111111110f64cp-7, 0x1.6c16c16c14f59p-10, 0x1.a01a01b008dc5p-13,
    0x1.a01a01addc465p-16, 0x1.71ddf7ff25bffp-19, 0x1.27e4cb02cfaa2p-22, 0x1.af5f4ba43597fp-26, 0x1.1f8dd264fccdfp-29,
};

/* expm1(2r)/2 = r + r^2 P(r); error 2^-55.6 */
static const real TANH_TERMS[] = {
    0x1.0000000000005p+0, 0x1.555555555555bp-1, 0x1.55555555520ebp-2, 0x1.111111110ec35p-3, 0x1.6c16c17f3b0fap-5,
    0x1.a01a01b3fe0eep-7, 0x1.a019a677fdfd6p-9, 0x1.71ddee345d1a8p-11, 0x1.28a2bba1f574fp-13, 0x1.af70004e46f26p-16,
};

/* 2 arctanh(s) = 2s + s^3 P(s^2); error 2^-59.5 */
static const real LOG_TERMS[] = {
    0x1.5555555555592p-1, 0x1.999999997ff1ap-2, 0x1.24924941e18dfp-2, 0x1.c71c5213db1b9p-3, 0x1.74663d14b91edp-3,
    0x1.39a1e3599665bp-3, 0x1.2f03ff1960b2fp-3,
};

/* log1p(r) = r - r^2/2 + r^3 P(r); error 2^-70.7 */
static const real POW_LOG_TERMS[] = {
    0x1.5555555555555p-2, -0x1.fffffffffffe2p-3, 0x1.999999999bfe7p-3, -0x1.55555555c0da2p-3, 0x1.249248f7146dfp-3,
    -0x1.ffffeffe0e5aep-4, 0x1.c71f2e8f6e8dp-4, -0x1.9a162e7b20cecp-4, 0x1.6d23a96da0326p-4,
};

/* sin(r) = r + r^3 P(r^2); error 2^-58.0 */
static const real SIN_TERMS[] = {
    -0x1.5555555555549p-3, 0x1.111111110f8a6p-7, -0x1.a01a019c1603bp-13, 0x1.71de357af2a03p-19, -0x1.ae5e686e09d87p-26,
    0x1.5d9391cfee862p-33,
};

/* the same, closer; error 2^-62.9 */
static const real TAN_SIN_TERMS[] = {
    -0x1.5555555555555p-3, 0x1.1111111111089p-7, -0x1.a01a01a0065cep-13, 0x1.71de3a3f6947p-19, -0x1.ae643c5898cdbp-26,
    0x1.611410a1398b9p-33, -0x1.a513f6633c1e9p-41,
};

/* cos(r) = 1 - r^2/2 + r^4 P(r^2); error 2^-64.2 */
static const real COS_TERMS[] = {
    0x1.555555555554cp-5, -0x1.6c16c16c15224p-10, 0x1.a01a019cc014dp-16, -0x1.27e4f813456e2p-22, 0x1.1ee9f1b5196d6p-29,
    -0x1.8fb162656a9a1p-37,
};

/* arcsin(x) = x + x^3 P(x^2); error 2^-59.8 */
static const real ARCSIN_TERMS[] = {
    0x1.5555555555578p-3, 0x1.333333332df3ep-4, 0x1.6db6db722864dp-5, 0x1.f1c71a8d09e35p-6, 0x1.6e8bdfb7c3e02p-6,
    0x1.1c49e1acd66fcp-6, 0x1.ca20e47626debp-7, 0x1.757ad5de9384p-7, 0x1.617734c317261p-7, 0x1.e291a6f7b84cep-9,
    0x1.649f403d455cdp-6, -0x1.5964fc22b04b8p-6, 0x1.0bb52fe00ee8cp-5,
};

/* arctan(x) = x + x^3 P(x^2); error 2^-62.1 */
static const real ARCTAN_TERMS[] = {
    -0x1.5555555555552p-2, 0x1.99999999990efp-3, -0x1.2492492454407p-3, 0x1.c71c71ab5068fp-4, -0x1.745d139ae1b9ep-4,
    0x1.3b13618abaa4bp-4, -0x1.110c7ba82a4a1p-4, 0x1.e18386e296d39p-5, -0x1.ac76927e2a11ep-5, 0x1.780aec59324c1p-5,
    -0x1.304144117f7eep-5, 0x1.840f0692e183dp-6, -0x1.12bc7a6e772d9p-7,
};

/* cbrt(1 + f) = P(f), to half the precision; error 2^-30.8 */
static const real CBRT_TERMS[] = {
    0x1.ffffffff538b3p-1, 0x1.5555545234893p-2, -0x1.c71c67e2fd2b7p-4, 0x1.f9b215f2d4c9ap-5, -0x1.5126cb6f40f71p-5,
    0x1.ed3ef72df817bp-6, -0x1.7e01110ecfd99p-6, 0x1.4689f9fd1c738p-6, -0x1.2b0b840fdf23p-6, 0x1.59f937f348001p-7,
};

/* erf(x) = x + x P(x^2); error 2^-55.9 */
static const real ERF_NEAR_TERMS[] = {
    0x1.06eba8214db68p-3, -0x1.812746b0379b5p-2, 0x1.ce2f21a040bp-4, -0x1.b82ce311f6fa1p-6, 0x1.565bccf9069a4p-8,
    -0x1.c02db03fa4f74p-11, 0x1.f9a2bb43b433fp-14, -0x1.f4ca5b33d48b1p-17, 0x1.b9807a30a9821p-20,
    -0x1.5c0ba4a74bd45p-23, 0x1.d73ca246b2446p-27, -0x1.ac17d25f9ef38p-31,
};

/* erfc(1 + t) = 2^P(t); error 2^-57.1 */
static const real ERF_FAR_TERMS[] = {
    -0x1.558eada6637f3p+1, -0x1.e75328fe78c2cp+1, -0x1.37627e9b5d8eep+0, -0x1.eb313685d854p-5, 0x1.da57640cfe77dp-7,
    -0x1.7603d98a10d72p-9, 0x1.6701aa42e10d4p-12, 0x1.3e3e2155cce66p-15, -0x1.492a86231e719p-15, 0x1.d42c4024d4048p-17,
    -0x1.9ccadf7dee40fp-19, 0x1.3d203246bc956p-22, 0x1.67c090c965674p-24, -0x1.9e0587ec1b4dp-25, 0x1.a680b5df0f0acp-27,
    -0x1.05b50b9ca0c9bp-29, 0x1.7ad003db2632ap-33, -0x1.ee442c339235ep-38,
};

/* Phi(-a) = exp(-a^2/2) P(u) / (a + GELU_SHIFT), u = (a - GELU_PIVOT) / (a + GELU_PIVOT); error 2^-54.9 */
static const real NORMAL_TAIL_TERMS[] = {
    0x1.e361ea6fba141p-2, -0x1.8c18f2086e34cp-4, 0x1.cabd72a60fd9fp-7, 0x1.d4969f10e03bbp-6, -0x1.07c3c2582f158p-5,
    0x1.25dd7205f903ep-6, -0x1.47d5fc729542ep-8, -0x1.2b7f5de41fe05p-12, 0x1.6c5382790fc3fp-11, -0x1.8c11b502bfdb7p-14,
    -0x1.707b988e440afp-14, 0x1.64842c2c575f1p-16, 0x1.c93caaba9d745p-17, -0x1.cca7d24ecd67fp-19,
    -0x1.5ea6759862c7fp-19, 0x1.b2444a943521fp-22, 0x1.280a907825e1cp-21, 0x1.87bceae120b2ep-30, -0x1.da381e3f375a1p-24,
    -0x1.5398047e16239p-26, 0x1.29464a0c9d816p-26, 0x1.a3d5fe44f80e8p-28, -0x1.8f87155adc7d1p-30,
    -0x1.98c728343eaa6p-31,
};

#endif
