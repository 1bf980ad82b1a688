import { READ, type Service } from '../preset.ts'

/** Downloads from the Hub, which redirects large files to hosts at several depths below hf.co. */
export const huggingface: Service = {
  hosts: {
    'huggingface.co': [...READ, 'POST /api/*/*/*/paths-info/**'],
    'cdn-lfs.huggingface.co': READ,
    'hf.co': READ,
    '**.hf.co': READ,
  },
}

export const huggingfaceInference: Service = {
  hosts: { 'huggingface.co': ['GET /api/**'], 'router.huggingface.co': [...READ, 'POST /**'] },
}
