/* Printed by `python tools/fit_maths.py f32`; do not edit. Coefficients run from the lowest power. */
#ifndef TYVAL_MATHS_COEFFICIENTS_F32_H
#define TYVAL_MATHS_COEFFICIENTS_F32_H

/* A constant in parts is their sum. A SHORT part times any exponent is exact. */
#define LN2_HI 0x1.62e43p-1f
#define LN2_LO -0x1.05c61p-29f
#define LOG2_E_HI 0x1.715476p+0f
#define LOG2_E_LO 0x1.4ae0cp-26f
#define LOG10_E_HI 0x1.bcb7b2p-2f
#define LOG10_E_LO -0x1.5b235ep-27f
#define HALF_PI_HI 0x1.921fb6p+0f
#define HALF_PI_LO -0x1.777a5cp-25f
#define HALF_PI_LOWEST -0x1.ee59dap-50f
#define LN2_SHORT 0x1.62e4p-1f
#define LN2_REST 0x1.7f7d1cp-20f
#define LOG10_2_SHORT 0x1.344p-2f
#define LOG10_2_REST 0x1.3509f8p-18f
#define TWO_OVER_PI 0x1.45f306p-1f
#define SQRT_HALF 0x1.6a09e6p-1f
#define CBRT_TWO 0x1.428a3p+0f
#define CBRT_HALF 0x1.965feap-1f
#define ERF_SATURATES 0x1p+2f
#define GELU_VANISHES 0x1.ep+3f
#define GELU_PIVOT 0x1p+2f
#define GELU_SHIFT 0x1p+0f
#define LOG_TABLE_START 0x1.7cp-1f

/* For each cell of an octave: a short inverse of its middle, and minus the logarithm of that. */
static const real LOG_TABLE_INVERSE[32] = {
    0x1.58p+0f, 0x1.5p+0f, 0x1.48p+0f, 0x1.4p+0f, 0x1.38p+0f, 0x1.38p+0f, 0x1.3p+0f, 0x1.28p+0f, 0x1.28p+0f, 0x1.2p+0f,
    0x1.18p+0f, 0x1.18p+0f, 0x1.1p+0f, 0x1.1p+0f, 0x1.08p+0f, 0x1p+0f, 0x1p+0f, 0x1.fp-1f, 0x1.ep-1f, 0x1.d8p-1f,
    0x1.c8p-1f, 0x1.b8p-1f, 0x1.bp-1f, 0x1.a8p-1f, 0x1.98p-1f, 0x1.9p-1f, 0x1.88p-1f, 0x1.8p-1f, 0x1.78p-1f, 0x1.7p-1f,
    0x1.68p-1f, 0x1.6p-1f,
};
static const real LOG_TABLE_SHORT[32] = {
    -0x1.2e9p-2f, -0x1.1674p-2f, -0x1.fb9p-3f, -0x1.c9p-3f, -0x1.9528p-3f, -0x1.9528p-3f, -0x1.5ffp-3f, -0x1.2958p-3f,
    -0x1.2958p-3f, -0x1.e27p-4f, -0x1.6f1p-4f, -0x1.6f1p-4f, -0x1.f0ap-5f, -0x1.f0ap-5f, -0x1.f84p-6f, 0x0p+0f, 0x0p+0f,
    0x1.042p-5f, 0x1.086p-4f, 0x1.4d3p-4f, 0x1.da7p-4f, 0x1.366p-3f, 0x1.5bf8p-3f, 0x1.824p-3f, 0x1.d1p-3f, 0x1.f99p-3f,
    0x1.1178p-2f, 0x1.2698p-2f, 0x1.3c24p-2f, 0x1.522cp-2f, 0x1.68acp-2f, 0x1.7fbp-2f,
};
static const real LOG_TABLE_REST[32] = {
    0x1.d451eep-18f, -0x1.cababap-18f, -0x1.86d5e4p-19f, 0x1.070cacp-20f, 0x1.2b185ep-18f, 0x1.2b185ep-18f,
    -0x1.83853cp-18f, 0x1.683fp-18f, 0x1.683fp-18f, -0x1.db8abcp-22f, 0x1.6ba8d4p-19f, 0x1.6ba8d4p-19f,
    -0x1.86008cp-20f, -0x1.86008cp-20f, 0x1.64f188p-18f, 0x0p+0f, 0x0p+0f, -0x1.44ec32p-18f, -0x1.9d2988p-18f,
    0x1.15d208p-20f, 0x1.3b1c22p-19f, -0x1.a7f538p-22f, -0x1.fca55ep-18f, -0x1.f4d572p-18f, 0x1.bf932ap-18f,
    0x1.c6cb3cp-19f, 0x1.d044fcp-19f, -0x1.deecb2p-18f, 0x1.277334p-18f, -0x1.1f8c76p-18f, 0x1.07d38ep-19f,
    -0x1.7109fap-20f,
};

/* 2/pi in base 2^64, from its whole part on. */
static const uint64_t TWO_OVER_PI_WORDS[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
};

/* exp(r) = 1 + r + r^2 P(r); error 2^-28.2 */
static const real EXP_TERMS[] = {
    0x1.fffffcp-2f, 0x1.555492p-3f, 0x1.5558aap-5f, 0x1.123988p-7f, 0x1.6a5414p-10f,
};

/* 2^r = 1 + r ln 2 + r^2 P(r); error 2^-28.3 */
static const real EXP2_TERMS[] = {
    0x1.ebfbdcp-3f, 0x1.c6af7ap-5f, 0x1.3b2dd4p-7f, 0x1.5f094ap-10f, 0x1.417886p-13f,
};

/* expm1(r) = r + r^2/2 + r^3 P(r); error 2^-31.1 */
static const real EXPM1_TERMS[] = {
    0x1.555556p-3f, 0x1.5554f2p-5f, 0x1.110fdap-7f, 0x1.6d4126p-10f, 0x1.a2a1a4p-13f,
};

/* expm1(2r)/2 = r + r^2 P(r); error 2^-26.1 */
static const real TANH_TERMS[] = {
    0x1p+0f, 0x1.5554bp-1f, 0x1.5554ep-2f, 0x1.1227a4p-3f, 0x1.6d568ep-5f,
};

/* 2 arctanh(s) = 2s + s^3 P(s^2); error 2^-30.2 */
static const real LOG_TERMS[] = {
    0x1.55557ap-1f, 0x1.995ed6p-2f, 0x1.31e088p-2f,
};

/* log1p(r) = r - r^2/2 + r^3 P(r); error 2^-39.8 */
static const real POW_LOG_TERMS[] = {
    0x1.555554p-2f, -0x1.fffffep-3f, 0x1.99d45p-3f, -0x1.55863cp-3f,
};

/* sin(r) = r + r^3 P(r^2); error 2^-27.9 */
static const real SIN_TERMS[] = {
    -0x1.555546p-3f, 0x1.110772p-7f, -0x1.995044p-13f,
};

/* the same, closer; error 2^-32.3 */
static const real TAN_SIN_TERMS[] = {
    -0x1.555556p-3f, 0x1.111166p-7f, -0x1.a04a52p-13f, 0x1.785324p-19f,
};

/* cos(r) = 1 - r^2/2 + r^4 P(r^2); error 2^-33.1 */
static const real COS_TERMS[] = {
    0x1.55554ap-5f, -0x1.6c0c28p-10f, 0x1.99e7bep-16f,
};

/* arcsin(x) = x + x^3 P(x^2); error 2^-31.7 */
static const real ARCSIN_TERMS[] = {
    0x1.55554cp-3f, 0x1.3338a2p-4f, 0x1.6ca9d6p-5f, 0x1.04b7bp-5f, 0x1.d7087ap-7f, 0x1.34064ep-5f,
};

/* arctan(x) = x + x^3 P(x^2); error 2^-31.8 */
static const real ARCTAN_TERMS[] = {
    -0x1.555552p-2f, 0x1.999748p-3f, -0x1.2450ap-3f, 0x1.c07ae6p-4f, -0x1.482fc8p-4f, 0x1.4039e8p-5f,
};

/* cbrt(1 + f) = P(f), to half the precision; error 2^-16.7 */
static const real CBRT_TERMS[] = {
    0x1.000056p+0f, 0x1.5538b8p-2f, -0x1.c923p-4f, 0x1.0cf58cp-4f, -0x1.311216p-5f,
};

/* erf(x) = x + x P(x^2); error 2^-29.5 */
static const real ERF_NEAR_TERMS[] = {
    0x1.06eba8p-3f, -0x1.81274p-2f, 0x1.ce2d52p-4f, -0x1.b7fec4p-6f, 0x1.542fecp-8f, -0x1.a5197ap-11f, 0x1.4c5cb4p-14f,
};

/* erfc(1 + t) = 2^P(t); error 2^-27.7 */
static const real ERF_FAR_TERMS[] = {
    -0x1.558eaep+1f, -0x1.e75318p+1f, -0x1.376416p+0f, -0x1.ea4282p-5f, 0x1.d25044p-7f, -0x1.55fe8cp-9f,
    0x1.126822p-12f,
};

/* Phi(-a) = exp(-a^2/2) P(u) / (a + GELU_SHIFT), u = (a - GELU_PIVOT) / (a + GELU_PIVOT); error 2^-26.1 */
static const real NORMAL_TAIL_TERMS[] = {
    0x1.e361eap-2f, -0x1.8c18fp-4f, 0x1.cabf2ap-7f, 0x1.d495f2p-6f, -0x1.07c758p-5f, 0x1.25e1c6p-6f, -0x1.477fdcp-8f,
    -0x1.2ff4dcp-12f, 0x1.69cc66p-11f, -0x1.4e047cp-14f, -0x1.61f894p-14f, -0x1.44c8f2p-19f,
};

#endif
